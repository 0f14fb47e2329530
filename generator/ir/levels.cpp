#include "generator/ir/levels.h"

#include <algorithm>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"

namespace kiln::ir {
namespace {

bool is_number(const Node& node, std::uint64_t bits) {
  return node.op == Op::constant && node.bits == bits;
}

/// For a node that shifts a byte by 0 and then by 4.
std::optional<int> loop_of_shift(const Region& region, const Node& shifted) {
  if (shifted.op != Op::shift_right || shifted.type != DType::u8) return std::nullopt;
  const Node& amount = region.body[shifted.operands[1]];
  if (amount.op != Op::mul || !is_number(region.body[amount.operands[1]], 4)) return std::nullopt;
  const Node& half = region.body[amount.operands[0]];
  const Extents& strides = half.access.strides;
  if (half.op != Op::position || half.access.offset != 0 || !half.access.indirect.empty() ||
      std::ranges::count(strides, Extent(0)) + 1 != count_of(strides))
    return std::nullopt;
  const auto loop = static_cast<int>(std::ranges::find(strides, Extent(1)) - strides.begin());
  return loop < count_of(strides) && region.loops[loop].extent == 2 ? std::optional(loop) : std::nullopt;
}

/// Sets the nodes and the bits.
std::optional<Levels> spelled_levels(const Region& region, NodeId factor) {
  const Node* node = &region.body[factor];
  const auto step_past = [&](Op op, DType type) {
    const bool matches = node->op == op && node->type == type;
    if (matches) node = &region.body[node->operands[0]];
    return matches;
  };
  if (node->op == Op::cast && region.body[node->operands[0]].bits == optional_rounding &&
      region.body[node->operands[0]].op == Op::cast)
    node = &region.body[region.body[node->operands[0]].operands[0]];
  const Node& real = *node;
  if (!step_past(Op::mul, DType::f32) || !step_past(Op::cast, DType::f32)) return std::nullopt;
  const Node& steps = *node;
  if (!step_past(Op::sub, DType::i32) || !step_past(Op::cast, DType::i32)) return std::nullopt;
  Levels levels{.zero_point = steps.operands[1], .scale = real.operands[1]};
  if (node->op == Op::bit_and && is_number(region.body[node->operands[1]], 15)) {
    const Node& shifted = region.body[node->operands[0]];
    if (loop_of_shift(region, shifted) != count_of(region.loops) - 1) return std::nullopt;
    levels.bits = 4;
    node = &region.body[shifted.operands[0]];
  }
  if (node->op != Op::load || !is_8_bit(node->type) || !inputs_of(*node).empty()) return std::nullopt;
  levels.bytes = static_cast<NodeId>(node - region.body.data());
  return levels;
}

}  // namespace

std::optional<Levels> as_levels(const Region& region, NodeId factor) {
  std::optional<Levels> levels = spelled_levels(region, factor);
  if (!levels || !reducing_trips(region).is_fixed()) return std::nullopt;
  const int loops = count_of(region.loops);
  const Extents& strides = region.body[levels->bytes].access.strides;
  levels->first_in_block = loops;
  std::int64_t inner = 1;
  for (int loop = loops - 1; loop >= parallel_loop_count(region); --loop) {
    if (strides[loop] != levels->bytes_for(inner)) return std::nullopt;
    inner *= region.loops[loop].extent.number();
    const std::vector<bool> varies = varying_nodes({{region}}, loop, loops);
    if (varies[levels->scale] || varies[levels->zero_point]) continue;
    levels->first_in_block = loop;
    levels->block = inner;
  }
  return levels->block > 1 ? levels : std::nullopt;
}

std::optional<int> half_byte_loop(const Region& region, NodeId load) {
  const auto shifted = std::ranges::find_if(
      region.body, [&](const Node& node) { return node.op == Op::shift_right && node.operands[0] == load; });
  return shifted != region.body.end() ? loop_of_shift(region, *shifted) : std::nullopt;
}

}  // namespace kiln::ir
