#include "generator/emit/block.h"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/emit/syntax.h"
#include "generator/ir/analysis.h"

namespace kiln::emit {

using ir::NodeId;
using ir::Op;

Block::Block(const Scalars& scalars, Line line, std::int64_t lanes, Placement placement)
    : scalars_(scalars),
      nest_(scalars.nest()),
      kernel_(nest_.kernel()),
      line_(line),
      lanes_(lanes),
      placement_(placement),
      by_lane_(ir::varying_nodes(nest_.family(), line.first, lanes > 1 ? line.last + 1 : line.first)) {}

Block::Work Block::whole_body() const {
  Work work{std::vector<NodeId>(by_lane_.size())};
  std::iota(work.nodes.begin(), work.nodes.end(), 0);
  return work;
}

bool Block::runs_backwards(NodeId id) const {
  return nest_.node(id).access.strides[line_.last].is_negative();
}

std::optional<Placement> Block::placement_of(NodeId id) const {
  if (!by_lane_[id] || nest_.is_staged(id) || !is_dense_along(nest_.family(), id, line_, by_lane_))
    return std::nullopt;
  const ir::Node& node = nest_.node(id);
  if (placement_ == Placement::tolerated) return placement_;
  if (lanes_ * bytes_of(node.type) > 2 * word_bytes) return std::nullopt;
  if (id == known_aligned_ ||
      (placement_ == Placement::aligned && is_aligned(nest_.family(), id, line_, lanes_)))
    return Placement::aligned;
  // A shifted load also reads around its lanes, which a guarded one may not.
  const bool shifts = node.op == Op::load && node.operands.empty() &&
                      Word(kernel_.helpers(), node.type, lanes_, Placement::anywhere).gains_from_shifting();
  const bool may_be_aligned = node.op == Op::store && placement_ == Placement::anywhere;
  return shifts || may_be_aligned ? std::optional(Placement::anywhere) : std::nullopt;
}

bool Block::needs_alignment(const Work& work) const {
  return std::ranges::any_of(work.nodes, [&](NodeId id) {
    return !work.restored.contains(id) && id != known_aligned_ && placement_of(id) == Placement::aligned;
  });
}

Word Block::word_of(NodeId id, std::int64_t lanes, Placement placement) const {
  const DType type = nest_.node(id).type;
  if (placement == Placement::aligned && id != known_aligned_) {
    for (const ir::Region& piece : nest_.family().pieces)
      kernel_.require_alignment(piece.body[id].access.buffer, lanes * bytes_of(type));
  }
  return {kernel_.helpers(), type, lanes, placement};
}

Nest::Step Block::lowest_step(NodeId id) const {
  return {line_, runs_backwards(id) ? "(start + VECTOR - 1)" : "start"};
}

std::string Block::first_element(NodeId id) const {
  return nest_.element(id, lowest_step(id));
}

std::string Block::element(NodeId id) const {
  const bool steps_evenly = by_lane_[id] && is_linear_along(nest_.family(), id, line_);
  return steps_evenly ? nest_.element(id, {{line_, "start", "v"}}) : nest_.element(id);
}

std::string Block::load_word(const Work& work, NodeId id, const Word& word) const {
  std::string value;
  if (placement_of(id) == Placement::anywhere) {
    const std::string limit = nest_.by_piece(fmt::format("LOAD{}_END", id), [id](const ir::Region& piece) {
      return ir::address_range(piece, id).highest + 1;
    });
    value = word.load_shifted(nest_.pointer(id), nest_.subscript(id, lowest_step(id)), limit);
  } else {
    const bool is_vouched_for = placement_of(id) == Placement::aligned && id != known_aligned_;
    const int buffer = nest_.node(id).access.buffer;
    value = (is_vouched_for ? kernel_.image_load(buffer, first_element(id), word.type(), word.bytes())
                            : std::nullopt)
                .value_or(word.load(first_element(id)));
    if (work.checks_alignment && placement_of(id) == Placement::aligned)
      value = fmt::format("(aligned ? {} : {})", value, word.load_elements(first_element(id)));
  }
  const std::string condition = scalars_.condition(id);
  return condition.empty() ? value : fmt::format("{} ? {} : ({})(0)", condition, value, word.type());
}

std::string Block::store_word(const Work& work, NodeId id, const Word& word, const std::string& value) const {
  if (placement_of(id) == Placement::anywhere)
    return word.store_lanes(first_element(id), value, work.from, work.to);
  if (work.checks_alignment && placement_of(id) == Placement::aligned) {
    return fmt::format("if (aligned) {}else {}", word.store(first_element(id), value, false),
                       word.store_elements(first_element(id), value));
  }
  const Schedule& schedule = kernel_.schedule();
  if (schedule.stream != 3) return word.store(first_element(id), value, schedule.streams());
  const Extent is_large = outgrows_caches(nest_.family());
  const std::string pays = all_hold({is_large.is_fixed() ? "" : kernel_.constant("IS_LARGE", is_large),
                                     fmt::format("(size_t){} % {} == 0", nest_.pointer(id), cpu_line_bytes)});
  return fmt::format("if ({}) {}else {}", pays, word.store(first_element(id), value, true),
                     word.store(first_element(id), value, false));
}

bool Block::only_moves_words(const Work& work) const {
  return work.for_each_lane.empty() && std::ranges::all_of(work.nodes, [&](NodeId id) {
           const ir::Node& node = nest_.node(id);
           if (!by_lane_[id]) return true;
           if (work.restored.contains(id) || work.saved.contains(id)) return false;
           return node.op == Op::select ? !by_lane_[node.operands[0]]
                                        : placement_of(id) && !runs_backwards(id);
         });
}

std::string Block::word_value(NodeId id, const Word& word) const {
  return by_lane_[id] ? nest_.name(id) + "_word" : word.splat(scalars_.to_stored(id));
}

std::string Block::in_lane(NodeId id, const std::string& place) const {
  return by_lane_[id] ? place + "[v]" : place;
}

std::string Block::declare_place(NodeId id, const std::string& place) const {
  return fmt::format("{} {}{};\n", Scalars::type(nest_.node(id).type), place, by_lane_[id] ? "[VECTOR]" : "");
}

std::string Block::over_lanes(const std::string& code, const std::string& lanes) const {
  if (lanes_ == 1 || code.empty()) return code;
  std::string before;
  std::string indices = nest_.declare(Nest::index(line_.last), "start + v");
  std::string advance;
  if (line_.first != line_.last) {
    // The indices count up from lane to lane, which spares each lane a division.
    indices.clear();
    const std::string used = tidy(code);
    int outermost = line_.first;
    while (outermost <= line_.last && !mentions(used, Nest::index(outermost))) ++outermost;
    std::string quotient = "start";
    std::string carry = "1";
    for (int loop = line_.last; loop >= outermost; --loop) {
      const std::string next = "next_" + Nest::index(loop);
      const std::string extent = nest_.extent(loop);
      before += fmt::format("{} {} = {}{};\n", kernel_.index_type(), next, quotient,
                            loop > line_.first ? " % " + extent : "");
      indices += nest_.declare(Nest::index(loop), next);
      advance += fmt::format("{} += {};\n", next, carry);
      if (loop == line_.first) break;
      quotient += " / " + extent;
      carry = fmt::format("wraps_{}", Nest::index(loop));
      advance += fmt::format("const bool {0} = {1} == {2};\n{1} = {0} ? 0 : {1};\n", carry, next, extent);
    }
  }
  const bool is_serial = scalars_.is_serial();
  return fill("lanes",
              {{"before", before},
               {"indices", indices},
               {"advance", advance},
               {"lanes", lanes},
               {"type", is_serial ? kernel_.index_type() : "uint"},
               {"unroll", when(!is_serial && lanes == "VECTOR")},
               {"width", is_serial ? fmt::to_string(floor_pow2(std::min<std::int64_t>(lanes_, 16))) : ""},
               {"body", code}});
}

std::string Block::statements(const Work& work, bool by_lane, const Places& arrays) const {
  const std::string is_own_lane =
      all_hold({work.from == "0" ? "" : "v >= " + work.from, work.to == "VECTOR" ? "" : "v < " + work.to});
  std::string code;
  for (const NodeId id : work.nodes) {
    if (by_lane_[id] != by_lane) continue;
    const ir::Node& node = nest_.node(id);
    const auto array = arrays.find(id);
    const std::string lane =
        array == arrays.end() ? "" : array->second + (runs_backwards(id) ? "[VECTOR - 1 - v]" : "[v]");
    if (node.op == Op::store) {
      const std::string value = scalars_.to_stored(node.operands[0]);
      code += lane.empty() ? guarded(all_hold({work.store_condition, is_own_lane, scalars_.condition(id)}),
                                     fmt::format("{} = {};\n", element(id), value))
                           : fmt::format("{} = {};\n", lane, value);
    } else if (const auto place = work.restored.find(id); place != work.restored.end()) {
      code += scalars_.declare(id, in_lane(id, place->second));
    } else {
      code += scalars_.declare(id, !lane.empty()         ? scalars_.from_stored(id, lane)
                                   : node.op == Op::load ? scalars_.load(id, element(id))
                                                         : scalars_.expression(id));
    }
    if (work.saved.contains(id))
      code += fmt::format("{} = {};\n", in_lane(id, work.saved.at(id)), nest_.name(id));
  }
  return by_lane ? code + work.for_each_lane : code;
}

std::string Block::lane_by_lane(const Work& work, const std::string& lanes) const {
  return statements(work, false, {}) + over_lanes(statements(work, true, {}), lanes);
}

std::string Block::with_vectors(const Work& work) const {
  const bool only_moves = only_moves_words(work);
  std::vector<bool> is_read(by_lane_.size(), !work.for_each_lane.empty());
  for (const NodeId id : work.nodes) {
    if (work.restored.contains(id) || work.restored_words.contains(id)) continue;
    for (const NodeId input : ir::inputs_of(nest_.node(id))) is_read[input] = true;
  }

  Work in_lanes = work;
  Places arrays;
  std::string loads;
  std::string stores;
  for (const NodeId id : work.nodes) {
    const ir::Node& node = nest_.node(id);
    const std::optional<Placement> placement = work.restored.contains(id) ? std::nullopt : placement_of(id);
    if (!placement && !(only_moves && by_lane_[id])) continue;
    const Word word =
        placement ? word_of(id, lanes_, *placement) : Word(kernel_.helpers(), node.type, lanes_, placement_);
    const std::string array = nest_.name(id) + "_lanes";
    const bool has_array = !only_moves && (node.op == Op::store || is_read[id] || work.saved.contains(id));
    if (has_array) {
      arrays[id] = array;
      loads += fmt::format("{} {}[VECTOR];\n", cl_type(node.type), array);
    } else {
      std::erase(in_lanes.nodes, id);
    }
    if (node.op == Op::store) {
      const std::string value = has_array ? word.pack(array) : word_value(node.operands[0], word);
      stores += guarded(scalars_.condition(id), store_word(work, id, word, value));
      continue;
    }
    const std::string value =
        node.op == Op::select
            ? fmt::format("{} ? {} : {}", nest_.name(node.operands[0]), word_value(node.operands[1], word),
                          word_value(node.operands[2], word))
        : work.restored_words.contains(id) ? work.restored_words.at(id)
                                           : load_word(work, id, word);
    loads += fmt::format("const {} {} = {};\n", word.type(), word_value(id, word), value);
    if (work.saved_words.contains(id))
      loads += fmt::format("{} = {};\n", work.saved_words.at(id), word_value(id, word));
    if (has_array) loads += word.unpack(word_value(id, word), array);
  }
  return statements(work, false, arrays) + loads + over_lanes(statements(in_lanes, true, arrays), "VECTOR") +
         guarded(work.store_condition, stores);
}

Block::Phases Block::phases(Work work, const std::string& items, const std::string& suffix) const {
  // The stores need what they reach without passing a load, and those loads need the rest.
  std::vector<bool> is_late(by_lane_.size());
  std::vector<bool> is_early(by_lane_.size());
  Work fetch{.restored = work.restored, .checks_alignment = work.checks_alignment};
  std::string places;
  for (const NodeId id : std::vector(work.nodes.rbegin(), work.nodes.rend())) {
    const ir::Node& node = nest_.node(id);
    if (node.op == Op::store || work.saved.contains(id)) is_late[id] = true;
    if (work.restored.contains(id)) continue;
    if (node.op == Op::load && is_late[id]) {
      is_early[id] = true;
      const std::string held = nest_.name(id) + suffix;
      const std::optional<Placement> placement = placement_of(id);
      places += placement ? fmt::format("{} {}[{}];\n", word_of(id, lanes_, *placement).type(), held, items)
                          : declare_place(id, fmt::format("{}[{}]", held, items));
      (placement ? fetch.saved_words : fetch.saved)[id] = held + "[item]";
      (placement ? work.restored_words : work.restored)[id] = held + "[item]";
    }
    for (const NodeId input : ir::inputs_of(node)) {
      if (is_early[id]) is_early[input] = true;
      if (is_late[id] && node.op != Op::load) is_late[input] = true;
    }
  }
  std::ranges::copy_if(work.nodes, std::back_inserter(fetch.nodes),
                       [&](NodeId id) -> bool { return is_early[id]; });
  std::erase_if(work.nodes, [&](NodeId id) { return !is_late[id]; });
  return {places, std::move(fetch), std::move(work)};
}

std::string Block::batch(Work work, const std::string& items, const std::string& locate,
                         bool has_pointers) const {
  const auto [places, fetch, finish] = phases(std::move(work), items);
  const auto step = [&](const Work& part) {
    return has_pointers ? locate + with_vectors(part) : nest_.with_pointers(locate, with_vectors(part));
  };
  return fill("batch",
              {{"places", places}, {"items", items}, {"fetch", step(fetch)}, {"finish", step(finish)}});
}

std::string Block::load_across(NodeId id, const std::string& place) const {
  const Word word = word_of(id, kernel_.schedule().items, Placement::aligned);
  return over_lanes(fill("load_across", {{"element", cl_type(nest_.node(id).type)},
                                         {"unpack", word.unpack(word.load(element(id)), "run")},
                                         {"target", in_lane(id, place + "[each]")},
                                         {"value", scalars_.from_stored(id, "run[each]")}}),
                    "VECTOR");
}

}  // namespace kiln::emit
