#include "runtime/cpu/product/padding.h"

#include <bit>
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

/// The steps of the reducing loops that lie within the bounds, as an f32 in the last node. Nothing unless
/// each bound has a rising loop of its own, and i32 holds all the numbers.
std::optional<std::vector<ir::Node>> count_within(const ir::Region& region,
                                                  const std::vector<Bound>& bounds) {
  ir::Region made{region.loops, {}};
  const auto add = [&](Op op, std::vector<NodeId> operands, std::int64_t bits = 0) {
    made.body.push_back({op, DType::i32, "count", std::move(operands), {}, static_cast<std::uint32_t>(bits)});
    return ir::last_node(made);
  };
  const auto number = [&](std::int64_t value) { return add(Op::constant, {}, value); };
  const int parallel = ir::parallel_loop_count(region);
  NodeId count = number(1);
  std::size_t used = 0;
  for (int loop = parallel; loop < count_of(region.loops); ++loop) {
    NodeId steps = number(region.loops[loop].extent.number());
    const auto bound =
        std::ranges::find_if(bounds, [&](const Bound& each) { return each.strides[loop] != 0; });
    if (bound != bounds.end()) {
      const std::int64_t apart = bound->strides[loop];
      const auto moves = [](std::int64_t stride) { return stride != 0; };
      if (apart < 0 || std::count_if(bound->strides.begin() + parallel, bound->strides.end(), moves) > 1)
        return {};
      const NodeId start = add(Op::position, {});
      made.body[start].access = {
          -1, bound->offset, {bound->strides.begin(), bound->strides.begin() + count_of(region.loops)}};
      made.body[start].access.strides[loop] = 0;
      const auto [lowest, highest] = ir::address_range(made, start);
      if (std::max({-lowest.number(), highest.number(), bound->limit, apart}) >= 1 << 29) return {};
      const auto steps_below = [&](std::int64_t limit) {
        const NodeId room = add(Op::sub, {number(limit + apart - 1), start});
        const NodeId some =
            add(Op::max, {apart == 1 ? room : add(Op::div, {room, number(apart)}), number(0)});
        return add(Op::min, {some, steps});
      };
      steps = add(Op::sub, {steps_below(bound->limit), steps_below(0)});
      ++used;
    }
    count = add(Op::mul, {count, steps});
  }
  made.body[add(Op::cast, {count})].type = DType::f32;
  return used == bounds.size() ? std::optional(std::move(made.body)) : std::nullopt;
}

}  // namespace

std::optional<Padded> as_padded(const ir::Region& whole) {
  if (ir::find_node(whole, Op::requantize)) return std::nullopt;
  std::vector<Bound> bounds;
  for (const ir::Node& node : whole.body) {
    const std::optional<Bound> bound = as_bound(whole, node);
    if (bound && std::ranges::count(bounds, *bound) == 0) bounds.push_back(*bound);
  }
  if (bounds.size() > Padded::most_bounds) return std::nullopt;
  std::optional<std::uint64_t> fill;
  for (const Bound& bound : bounds) {
    const ir::Node outside = value_of(settled(whole, bound));
    if (outside.op != Op::constant || outside.bits != fill.value_or(outside.bits)) return std::nullopt;
    fill = outside.bits;
  }
  return Padded{settled(whole, std::nullopt), std::move(bounds),
                static_cast<std::uint32_t>(fill.value_or(0))};
}

void count_without_sums(ir::Region& region) {
  for (NodeId id = 0; id < count_of(region.body); ++id) {
    const ir::Node& sum = region.body[id];
    if (sum.op != Op::reduce_sum || sum.type != DType::f32 || ir::depends_on_memory(region, id)) continue;
    const std::optional<Padded> ones = as_padded(region_of_value(region, sum.operands[0]));
    if (!ones || ones->fill != 0 || value_of(ones->inside).op != Op::constant ||
        value_of(ones->inside).bits != std::bit_cast<std::uint32_t>(1.0F))
      continue;
    std::optional<std::vector<ir::Node>> nodes = count_within(region, ones->bounds);
    if (!nodes) continue;
    // The new nodes go first, and the last of them also takes the sum's place.
    region.body[id] = {};
    const NodeId last = count_of(*nodes) - 1;
    std::swap(region.body, *nodes);
    ir::append_nodes(region, std::move(*nodes));
    region.body[last + 1 + id] = region.body[last];
    ir::drop_unused_nodes(region);
    return count_without_sums(region);
  }
}

void clip(std::int64_t value, std::int64_t stride, std::int64_t limit, std::int64_t& first,
          std::int64_t& end) {
  if (stride < 0) return clip(limit - 1 - value, -stride, limit, first, end);
  if (stride == 0 && (value < 0 || value >= limit)) end = 0;
  if (stride == 0) return;
  first = std::max(first, ceil_div(-value, stride));
  end = std::min(end, ceil_div(limit - value, stride));
}

}  // namespace kiln::cpu::product
