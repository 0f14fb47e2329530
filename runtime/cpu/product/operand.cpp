#include "runtime/cpu/product/operand.h"

#include <numeric>
#include <utility>

#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "generator/ir/edits.h"

namespace kiln::cpu::product {
namespace {

using ir::NodeId;
using ir::Op;

std::optional<Bound> as_bound(const ir::Region& region, const ir::Node& node) {
  if (node.op != Op::less) return std::nullopt;
  const ir::Node& position = region.body[node.operands[0]];
  const ir::Node& limit = region.body[node.operands[1]];
  if (position.op != Op::position || !position.access.indirect.empty() || limit.op != Op::constant ||
      (position.type != DType::u32 && position.type != DType::u64))
    return std::nullopt;
  // Far from the ends of the type, a position below 0 wraps around to above the limit.
  const std::int64_t far = std::int64_t{1} << (position.type == DType::u32 ? 30U : 60U);
  const auto [lowest, highest] = ir::address_range(region, node.operands[0]);
  if (lowest.number() < -far || highest.number() > far || limit.bits > static_cast<std::uint64_t>(far))
    return std::nullopt;
  return Bound{position.access.offset.number(), strides_of(position), static_cast<std::int64_t>(limit.bits)};
}

ir::Node constant_node(DType type, std::uint64_t bits) {
  return {.type = type, .bits = bits};
}

/// Simplifies a node whose operands may be constants. It may then equal an earlier node.
void fold(const ir::Region& region, ir::Node& node) {
  const auto operand = [&](int k) -> const ir::Node& { return region.body[node.operands[k]]; };
  if (node.operands.empty()) return;
  const bool is_known = operand(0).op == Op::constant;
  const std::uint64_t bits = operand(0).bits;
  if (node.op == Op::load && is_known && bits != 0) {
    node.operands.clear();
  } else if (node.op == Op::select && (is_known || node.operands[1] == node.operands[2])) {
    node = ir::Node(operand(is_known && bits == 0 ? 2 : 1));
  } else if (node.op == Op::min && node.type == DType::boolean) {
    const int known = is_known ? 0 : 1;
    if (operand(known).op == Op::constant)
      node = ir::Node(operand(operand(known).bits == 0 ? known : 1 - known));
  } else if (((node.op == Op::load || node.op == Op::cast) && is_known && bits == 0) ||
             (node.op == Op::sub && is_integer(node.type) && node.operands[0] == node.operands[1])) {
    node = constant_node(node.type, 0);
  } else if (node.op == Op::cast && is_known && bytes_of(operand(0).type) < 4 &&
             (node.type == DType::i32 ? is_integer(operand(0).type) : node.type == DType::f32)) {
    node = constant_node(node.type, to_bits(node.type, from_bits(operand(0).type, bits)));
  }
}

/// The region where this bound fails, or with none, where all hold.
ir::Region settled(const ir::Region& given, const std::optional<Bound>& failing) {
  ir::Region region = given;
  for (ir::Node& node : region.body) {
    const std::optional<Bound> bound = as_bound(given, node);
    if (bound && (!failing || bound == failing)) node = constant_node(DType::boolean, failing ? 0 : 1);
    node.name.clear();
  }
  for (std::size_t before = 0; std::exchange(before, region.body.size()) != region.body.size();) {
    for (ir::Node& node : region.body) fold(region, node);
    ir::share_equal_nodes(region);
    ir::drop_unused_nodes(region);
  }
  return region;
}

const ir::Node& value_of(const ir::Region& region) {
  return region.body[region.body.back().operands[0]];
}

std::optional<Stored> stored_as(const ir::Region& region, bool is_narrow) {
  const ir::Node* node = &value_of(region);
  if (is_narrow && node->op == Op::sub) node = &region.body[node->operands[0]];
  if (is_narrow && node->op == Op::cast) node = &region.body[node->operands[0]];
  if (node->op != Op::load || node != &region.body[ir::largest_access(region, Op::load).value()])
    return std::nullopt;
  constexpr DType types[stored_types] = {DType::f32, DType::f16, DType::bf16,
                                         DType::i32, DType::u8,  DType::i8};
  return static_cast<Stored>(std::ranges::find(types, node->type) - types);
}

}  // namespace

Operand::Operand(const ir::Region& region, const ir::Factor& factor)
    : loops(factor.loops), whole(region_of_value(region, factor.value)) {
  if (factor.narrow && is_integer(region.body[*factor.narrow].type)) {
    byte_type = region.body[*factor.narrow].type;
    zero_point = factor.zero_point ? region_of_value(region, *factor.zero_point)
                                   : region_of_value({region.loops, {constant_node(DType::i32, 0)}}, 0);
  }
  if (const std::optional<NodeId> load = ir::largest_access(whole, Op::load)) main = whole.body[*load];
  strides = strides_of(main);
  if (main.op != Op::load || ir::find_node(whole, Op::requantize)) return;

  for (const ir::Node& node : whole.body) {
    const std::optional<Bound> bound = as_bound(whole, node);
    if (bound && std::ranges::count(bounds, *bound) == 0) bounds.push_back(*bound);
  }
  if (bounds.size() > most_bounds) return;
  for (const Bound& bound : bounds) {
    const ir::Node outside = value_of(settled(whole, bound));
    if (outside.op != Op::constant || (&bound != &bounds.front() && outside.bits != fill)) return;
    fill = static_cast<std::uint32_t>(outside.bits);
  }
  ir::Region plain = settled(whole, std::nullopt);
  const std::optional<NodeId> load = ir::largest_access(plain, Op::load);
  const auto is_steered = [](const ir::Node& node) {
    return ir::guard_of(node) || !node.access.indirect.empty();
  };
  if (!load || std::ranges::any_of(plain.body, is_steered)) return;
  main = plain.body[*load];
  strides = strides_of(main);
  stored = stored_as(plain, factor.narrow.has_value());
  inside = std::move(plain);
}

bool Operand::is_bounded_along(int loop) const {
  return std::ranges::any_of(bounds, [loop](const Bound& bound) { return bound.strides[loop] != 0; });
}

std::optional<Window> Operand::window_along(int loop, const LoopList& depth, const Boxes& boxes) const {
  if (!inside || strides[loop] <= 0) return std::nullopt;
  for (const int other : depth) {
    const std::int64_t taps = boxes.extents[other];
    if (strides[other] == 0 || boxes.sizes[other] != taps) continue;
    const std::int64_t unit = std::gcd(strides[loop], strides[other]);
    const Window window{other, strides[loop] / unit, strides[other] / unit,
                        std::abs(strides[other]) / unit * (taps - 1)};
    if (window.step >= taps || 5 * window.lines(boxes.sizes[loop]) > 4 * taps * boxes.sizes[loop]) continue;
    const auto slides = [&](const Bound& bound) {
      return bound.strides[loop] * window.dilation == bound.strides[other] * window.step;
    };
    if (std::ranges::all_of(bounds, slides)) return window;
  }
  return std::nullopt;
}

}  // namespace kiln::cpu::product
