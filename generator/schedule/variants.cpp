#include "generator/schedule/variants.h"

#include <set>

#include "generator/ir/analysis.h"
#include "generator/schedule/rules.h"

namespace kiln {
namespace {

/// The extent with each of the names rounded down to a multiple.
Extent rounded_down(const Extent& extent, const std::set<std::string>& names, std::int64_t multiple) {
  Extent sum = extent.constant_term();
  for (const Extent::Term& term : extent.terms()) {
    Extent product = term.factor;
    for (const auto& atom : term.atoms) {
      const Extent factor = Extent::of({1, {atom}});
      product *= names.contains(atom->text) ? floor_div(factor, multiple) * multiple : factor;
    }
    sum += product;
  }
  return sum;
}

}  // namespace

std::optional<Variant> in_whole_words(const ir::Family& family) {
  constexpr std::size_t most_names = 3;
  const int loop = ir::dense_loop(family.pieces.front());
  const std::int64_t lanes = lanes_of_a_word(family, loop);
  std::set<std::string> names;
  for (const ir::Region& piece : family.pieces) {
    const Extent& extent = piece.loops[loop].extent;
    if (extent.constant_term() % lanes != 0) return std::nullopt;
    for (const Extent::Term& term : extent.terms()) {
      if (term.factor % lanes == 0) continue;
      if (term.atoms.back()->kind != Extent::Atom::Kind::name) return std::nullopt;
      names.insert(term.atoms.back()->text);
    }
  }
  if (names.empty() || names.size() > most_names) return std::nullopt;

  Variant variant{family, 0};
  for (const std::string& name : names)
    variant.misfit += excess(Extent::named(name) - rounded_down(Extent::named(name), names, lanes));
  const auto round = [&](Extent& extent) { extent = rounded_down(extent, names, lanes); };
  for (ir::Region& piece : variant.family.pieces) {
    for (ir::Loop& each : piece.loops) round(each.extent);
    for (ir::Node& node : piece.body) {
      round(node.amount);
      round(node.access.offset);
      std::ranges::for_each(node.access.strides, round);
      for (ir::Indirect& term : node.access.indirect) round(term.stride);
    }
  }
  return variant;
}

std::vector<Schedule> by_row_length(const ir::Family& family, const Target& target, const Schedule& usual) {
  if (!misfit_of_held_rows(family, usual)) return {usual};
  const auto with = [&](std::int64_t group, std::int64_t items) {
    Schedule hint = usual;
    hint.group = group;
    hint.items = items;
    return choose_schedule(family, target, hint);
  };
  std::vector<Schedule> schedules{usual};
  // Short rows would leave most of many turns idle.
  if (usual.vector > 1 && usual.items > 4 && usual.group > target.wave)
    schedules.insert(schedules.begin(), with(usual.group / 2, usual.items / 2));
  const Schedule longer = with(2 * usual.group, usual.vector == 1 ? 2 * usual.items : usual.items);
  if (longer.holds() && longer.group * longer.items > usual.group * usual.items) schedules.push_back(longer);
  return schedules;
}

std::optional<Extent> misfit_of_long_rows(const ir::Family& family) {
  constexpr std::int64_t long_row = 8192;
  const ir::Region& region = family.pieces.front();
  const Extent steps = ir::reducing_trips(region);
  if (steps.is_fixed() || ir::dense_loop(region) < ir::parallel_loop_count(region)) return std::nullopt;
  return excess(long_row - steps);
}

std::optional<Extent> misfit_of_held_rows(const ir::Family& family, const Schedule& schedule) {
  const Extent steps = ir::reducing_trips(family.pieces.front());
  if (!schedule.holds() || steps.is_fixed()) return std::nullopt;
  return excess(steps - schedule.lanes * schedule.items * schedule.vector) + excess(1 - steps);
}

}  // namespace kiln
