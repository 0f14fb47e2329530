#include <algorithm>
#include <utility>

#include "generator/base/arithmetic.h"
#include "generator/base/fail.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

using flow::Dims;
using flow::ValueId;

enum class PadMode { constant, edge, reflect, wrap };

/// `count` elements of the endless repetition of `period` along an axis, from `first` on.
ValueId repeated(flow::Builder& flow, ValueId period, int axis, std::int64_t first, std::int64_t count) {
  const std::int64_t length = flow[period].dims[axis].number();
  first = (first % length + length) % length;
  Dims repeats(flow[period].dims.size(), 1);
  repeats[axis] = ceil_div(first + count, length);
  return flow.slice(flow.tile(period, repeats), axis, first, count);
}

/// A margin that repeats a named extent, as a look-up: only the launch knows how often the period fits.
ValueId looked_up(flow::Builder& flow, ValueId value, int axis, const Dims& dims, bool is_before,
                  PadMode mode) {
  const auto number = [&](const Extent& amount) { return flow.amount("number", DType::u64, amount); };
  const auto apply = [&](ir::Op op, ValueId left, ValueId right) {
    return flow.apply("place", op, {left, right});
  };
  const Extent last = excess(flow[value].dims[axis] - 1);
  const ValueId period = number(mode == PadMode::wrap ? last + 1 : larger(2 * last, 1));
  const ValueId position = flow.position("position", DType::u64, dims, axis);
  // Counted from the edge outwards, where a reflection starts with the second element.
  const std::int64_t skipped = mode == PadMode::reflect ? 1 : 0;
  const ValueId distance = is_before ? apply(ir::Op::sub, number(dims[axis] - 1 + skipped), position)
                                     : apply(ir::Op::add, position, number(skipped));
  ValueId place =
      apply(ir::Op::sub, distance, apply(ir::Op::mul, apply(ir::Op::div, distance, period), period));
  if (mode == PadMode::reflect) place = apply(ir::Op::min, place, apply(ir::Op::sub, period, place));
  if (is_before == (mode == PadMode::wrap)) place = apply(ir::Op::sub, number(last), place);
  std::vector<flow::Source> sources = flow::same_axes(dims.size());
  sources[axis] = {.index = 1};
  return flow.view(value, dims, std::move(sources), {place});
}

/// The `count` elements that go before or after `value` along an axis.
ValueId margin(flow::Builder& flow, ValueId value, int axis, std::int64_t count, bool is_before, PadMode mode,
               std::uint64_t filler) {
  Dims dims = flow.dims(value);
  const Extent extent = std::exchange(dims[axis], count);
  if (mode == PadMode::constant || product_of(dims) == 0)
    return flow.constant("filler", flow.type(value), filler, dims);
  if (mode == PadMode::edge || extent == 1)
    return flow.broadcast(flow.slice(value, axis, is_before ? 0 : extent - 1, 1), dims);
  if (mode == PadMode::reflect && surely_below(count, extent))
    return flow.slice(value, axis, is_before ? count : extent - 2, count, -1);
  if (!extent.is_fixed()) return looked_up(flow, value, axis, dims, is_before, mode);
  const ValueId period =
      mode == PadMode::wrap ? value
                            : flow.concat({value, flow.slice(value, axis, extent - 2, extent - 2, -1)}, axis);
  return repeated(flow, period, axis, is_before ? -count : extent.number(), count);
}

void lower_pad(OpContext& op) {
  flow::Builder& flow = op.flow();
  const ValueType& data = op.inputs()[0];
  const std::size_t rank = data.dims.size();
  if (!op.has("before") && !op.has("after")) refuse(R"("before" is missing)");
  const std::vector<std::int64_t> none(rank);
  const std::vector<std::int64_t> before = op.one_for_each_axis("before", none);
  const std::vector<std::int64_t> after = op.one_for_each_axis("after", none);
  op.record("before", extents_of(before));
  op.record("after", extents_of(after));
  const auto mode = op.choice<PadMode>("mode");
  if (mode != PadMode::constant && op.has("value"))
    refuse_key("value", R"("value" goes only with the mode "constant")");
  const std::uint64_t filler =
      mode == PadMode::constant ? op.stored_value("value", data.dtype, zero_of(data)) : 0;

  // Negative numbers crop, and what is left is padded.
  ValueId value = op.input(0);
  Dims dims = data.dims;
  for (int axis = 0; axis < count_of(dims); ++axis) {
    const std::string complaint =
        fmt::format("before {} and after {} crop more than the extent {} of axis {}", before[axis],
                    after[axis], dims[axis], axis);
    const Extent cropped = op.as_extent("before", dims[axis] + smaller(before[axis], 0), complaint);
    const Extent kept = op.as_extent("after", cropped + smaller(after[axis], 0), complaint);
    const Extent first = excess(-Extent(before[axis]));
    dims[axis] = kept + excess(before[axis]) + excess(after[axis]);
    if (mode != PadMode::constant && dims[axis] != kept)
      flow.require_at_most(1, kept,
                           fmt::format("axis {} is empty, so only the mode \"constant\" can pad it", axis));
    value = flow.slice(value, axis, first, kept);
  }
  op.set_moved_output(dims);
  for (int axis = count_of(dims) - 1; axis >= 0; --axis) {
    std::vector pieces{value};
    if (before[axis] > 0)
      pieces.insert(pieces.begin(), margin(flow, value, axis, before[axis], true, mode, filler));
    if (after[axis] > 0) pieces.push_back(margin(flow, value, axis, after[axis], false, mode, filler));
    if (pieces.size() > 1) value = flow.concat(pieces, axis);
  }
  op.add_result(value);
}

}  // namespace

OpList pad_ops() {
  return {
      {"pad",
       "Adds elements at the ends of each axis. A negative number crops first. Give before, after or both.",
       OpFamily::other,
       {{"x"}},
       {attribute::integers("before", "The elements added at the start of each axis. By default none."),
        attribute::integers("after", "The elements added at the end of each axis. By default none."),
        attribute::choice("mode", {"constant", "edge", "reflect", "wrap"}, "What the added elements hold."),
        attribute::element("value",
                           "The stored value for the mode constant. By default 0, or the zero point.")},
       lower_pad}};
}

Op op::pad(const PadOptions& options) {
  OpSpec pad("pad");
  // Either list may be absent, but not both, and at rank 0 both are empty.
  if (!options.before.empty() || options.after.empty()) pad.with("before", options.before);
  return pad.unless_empty("after", options.after)
      .with("mode", options.mode)
      .with("value", options.value)
      .finish();
}

}  // namespace kiln
