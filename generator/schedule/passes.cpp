#include "generator/schedule/passes.h"

#include "generator/arithmetic.h"
#include "generator/descriptor/dtype.h"
#include "generator/ir/analysis.h"
#include "generator/ir/rewrites.h"
#include "generator/schedule/geometry.h"
#include "generator/schedule/rules.h"

namespace kiln {
namespace {

std::int64_t most_pieces(const ir::Family& family, const Target& target) {
  constexpr std::int64_t buffer_argument_bytes = 16;
  constexpr std::int64_t other_arguments = 4;
  // Tables must fit in the local memory that the rules leave free.
  constexpr std::int64_t most_tables = 16;
  std::vector<ir::Requantization> tables;
  std::int64_t pieces =
      std::clamp<std::int64_t>(target.argument_bytes / buffer_argument_bytes - other_arguments, 1, 256);
  const std::optional<ir::NodeId> requantize = ir::find_node(family.pieces.front(), ir::Op::requantize);
  if (!requantize) return pieces;
  for (const ir::Region& piece : family.pieces) {
    const ir::Requantization& table = piece.body[*requantize].requantization;
    if (std::ranges::count(tables, table) == 0) tables.push_back(table);
    if (count_of(tables) > most_tables) return std::min(pieces, most_tables);
  }
  return pieces;
}

std::map<int, std::int64_t> take_base_offsets(ir::Family& family) {
  std::map<int, std::int64_t> bases;
  for (ir::Region& piece : family.pieces) {
    for (const ir::NodeId id : ir::memory_nodes(piece)) {
      // Pieces come in the order of their offsets, so a buffer's first is its lowest.
      ir::Access& access = piece.body[id].access;
      access.offset -= bases.try_emplace(access.buffer, access.offset).first->second;
    }
  }
  return bases;
}

Pass scheduled_pass(ir::Family family, const Target& target, const Schedule& wish) {
  Pass pass;
  pass.base_offsets = take_base_offsets(family);
  ir::normalize(family);
  pass.schedule = choose_schedule(family, target, wish);
  pass.family = std::move(family);
  return pass;
}

/// Takes out the pieces that are too narrow for vectors, if they would hold back much wider ones.
ir::Family take_narrow_pieces(ir::Family& family, const Target& target, const Schedule& wish) {
  constexpr std::int64_t bytes_worth_a_pass = 4 << 20;
  ir::Family narrow;
  if (family.pieces.size() == 1 || work_bytes(family) < bytes_worth_a_pass) return narrow;
  const Pass pass = scheduled_pass(family, target, wish);
  const ir::Family& normal = *pass.family;
  const std::int64_t bytes = bytes_of(normal.body().back().type);
  if (pass.schedule.skeleton != Skeleton::map || pass.schedule.vector * bytes >= 4 ||
      !can_vectorize_map(normal))
    return narrow;

  ir::Family wide;
  for (std::size_t i = 0; i < family.pieces.size(); ++i) {
    const bool is_narrow = normal.pieces[i].loops.back().extent * bytes < 4 * word_bytes;
    (is_narrow ? narrow : wide).pieces.push_back(family.pieces[i]);
  }
  if (wide.pieces.empty()) return {};
  family = std::move(wide);
  return narrow;
}

class Planner {
 public:
  Planner(const ir::Program& program, const Target& target) : target_(target), result_{program.buffers, {}} {}

  void add_family(const ir::Family& family, const Schedule& wish) {
    const std::int64_t count = count_of(family.pieces);
    if (count == 0) return;
    const std::int64_t chunk = most_pieces(family, target_);
    for (std::int64_t first = 0; first < count; first += chunk) {
      const auto pieces = family.pieces.begin();
      add_pass(scheduled_pass({{pieces + first, pieces + std::min(first + chunk, count)}}, target_, wish));
    }
  }

  /// A check rides on a launch that there is anyway, if it can.
  void add_check(const ir::Region& region) {
    if (result_.passes.empty() || result_.passes.back().check) {
      result_.passes.emplace_back().schedule = {
          .group = target_.is_cpu ? 1 : std::min<std::int64_t>(256, target_.max_group)};
    }
    ir::normalize(result_.passes.back().check.emplace(ir::Family{{region}}));
  }

  Passes finish() && { return std::move(result_); }

 private:
  void add_pass(Pass pass) {
    ir::Region& region = pass.family->pieces.front();
    if (pass.schedule.split <= 1) {
      result_.passes.push_back(std::move(pass));
      return;
    }
    ir::TwoPasses two = ir::split_reduction(region, pass.schedule.split, count_of(result_.buffers));
    result_.buffers.push_back({ir::Role::workspace});
    result_.workspace_bytes = std::max(result_.workspace_bytes, two.workspace_bytes);
    region = std::move(two.partial);
    result_.passes.push_back(std::move(pass));
    add_pass(scheduled_pass({{std::move(two.total)}}, target_, {.split = 1}));
  }

  const Target& target_;
  Passes result_;
};

}  // namespace

Passes plan_passes(const ir::Program& program, const Target& target, const Schedule& wish) {
  Planner planner(program, target);
  for (ir::Family& family : ir::group_into_families(program.regions)) {
    const ir::Family narrow = take_narrow_pieces(family, target, wish);
    planner.add_family(family, wish);
    planner.add_family(narrow, wish);
  }
  for (const ir::Region& check : program.checks) planner.add_check(check);
  return std::move(planner).finish();
}

}  // namespace kiln
