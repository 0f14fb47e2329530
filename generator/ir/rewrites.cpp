#include "generator/ir/rewrites.h"

#include <utility>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "generator/ir/edits.h"

namespace kiln::ir {

void move_as_words(Region& region) {
  // The bits of a node are looked at if anything but a store or a choice between such nodes reads it.
  std::vector<bool> is_looked_at(region.body.size());
  for (NodeId id = last_node(region); id >= 0; --id) {
    const Node& node = region.body[id];
    const bool only_moves =
        node.op == Op::store || node.op == Op::select || node.op == Op::load || node.op == Op::constant;
    if (!only_moves && !is_looked_at[id]) return;
    for (const NodeId input : inputs_of(node)) {
      const bool is_moved = node.op == Op::store ? input == node.operands[0] && input != guard_of(node)
                                                 : node.op == Op::select && input != node.operands[0];
      if (is_looked_at[id] || !is_moved) is_looked_at[input] = true;
    }
  }
  std::set<int> typed_buffers;
  for (const NodeId id : memory_nodes(region)) {
    if (is_looked_at[id]) typed_buffers.insert(region.body[id].access.buffer);
  }
  for (NodeId id = 0; id < count_of(region.body); ++id) {
    const Node& node = region.body[id];
    const auto is_typed = [&](NodeId input) {
      return is_looked_at[input] && word_type(region.body[input].type) != region.body[input].type;
    };
    const auto first = node.operands.begin() + (node.op == Op::select ? 1 : 0);
    if (is_looked_at[id]) continue;
    if (typed_buffers.contains(node.access.buffer) ||
        (node.op != Op::load && std::any_of(first, node.operands.end(), is_typed)))
      return;
  }
  for (NodeId id = 0; id < count_of(region.body); ++id) {
    if (!is_looked_at[id]) region.body[id].type = word_type(region.body[id].type);
  }
}

Region in_lockstep(const Family& family) {
  Region whole{family.loops(), {}, family.pieces.front().stage};
  for (const Region& piece : family.pieces) {
    append_nodes(whole, piece.body);
    whole.origins.insert(whole.origins.end(), piece.origins.begin(), piece.origins.end());
  }
  return whole;
}

std::optional<FillAndMarks> as_fill_and_marks(const Region& region) {
  if (is_reduction(region) || std::ranges::count(region.body, Op::store, &Node::op) != 1) return std::nullopt;
  const Node& store = region.body.back();
  const Node& choice = region.body[store.operands[0]];
  if (choice.op != Op::select || region.body[choice.operands[0]].op != Op::equal) return std::nullopt;
  const std::vector<NodeId>& compared = region.body[choice.operands[0]].operands;
  const Node& position = region.body[compared[0]];
  const NodeId mark = choice.operands[1];
  const NodeId background = choice.operands[2];
  if (position.op != Op::position || position.access.offset != 0 || !position.access.indirect.empty() ||
      is_signed_integer(position.type) || !is_integer(position.type))
    return std::nullopt;

  const Extents& steps = position.access.strides;
  const int loops = count_of(steps);
  if (std::ranges::count(steps, Extent(1)) != 1 || std::ranges::count(steps, Extent(0)) != loops - 1)
    return std::nullopt;
  const auto loop = static_cast<int>(std::ranges::find(steps, Extent(1)) - steps.begin());
  const Family family{{region}};
  const std::vector<bool> along = varying_nodes(family, loop, loop + 1);
  if (along[compared[1]] || along[mark] || varying_nodes(family, 0, loops)[background]) return std::nullopt;

  const Extent& extent = region.loops[loop].extent;
  if (!extent.is_fixed() || static_cast<std::uint64_t>(extent.number()) > highest_integer(position.type))
    return std::nullopt;

  FillAndMarks marked{region, region};
  marked.fill.body.back().operands = {background};
  Region& marks = marked.marks;
  marks.loops[loop].extent = 1;
  marks.body.pop_back();
  Node mark_store = store;
  mark_store.access.indirect.push_back(
      {compared[1], std::exchange(mark_store.access.strides[loop], 0), extent});
  const NodeId limit = append_node(
      marks, {.type = position.type, .name = "limit", .bits = static_cast<std::uint64_t>(extent.number())});
  mark_store.operands = {mark,
                         append_node(marks, {Op::less, DType::boolean, "is_marked", {compared[1], limit}})};
  append_node(marks, std::move(mark_store));
  drop_unused_nodes(marked.fill);
  drop_unused_nodes(marks);
  return marked;
}

}  // namespace kiln::ir
