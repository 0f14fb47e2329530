#include <algorithm>
#include <utility>

#include "generator/arithmetic.h"
#include "generator/fail.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

using flow::Dims;
using flow::ValueId;

enum class PadMode { constant, edge, reflect, wrap };

/// `count` elements of the endless repetition of `period` along an axis, from `first` on.
ValueId repeated(flow::Builder& flow, ValueId period, int axis, std::int64_t first, std::int64_t count) {
  const std::int64_t length = flow[period].dims[axis];
  first = (first % length + length) % length;
  Dims repeats(flow[period].dims.size(), 1);
  repeats[axis] = ceil_div(first + count, length);
  return flow.slice(flow.tile(period, repeats), axis, first, count);
}

/// The `count` elements that go before or after `value` along an axis.
ValueId margin(flow::Builder& flow, ValueId value, int axis, std::int64_t count, bool is_before, PadMode mode,
               std::uint64_t filler) {
  Dims dims = flow.dims(value);
  const std::int64_t extent = std::exchange(dims[axis], count);
  if (mode == PadMode::constant || flow::element_count(dims) == 0)
    return flow.constant("filler", flow.type(value), filler, dims);
  if (mode == PadMode::edge || extent == 1)
    return flow.broadcast(flow.slice(value, axis, is_before ? 0 : extent - 1, 1), dims);
  if (mode == PadMode::reflect && count < extent)
    return flow.slice(value, axis, is_before ? count : extent - 2, count, -1);
  const ValueId period =
      mode == PadMode::wrap ? value
                            : flow.concat({value, flow.slice(value, axis, extent - 2, extent - 2, -1)}, axis);
  return repeated(flow, period, axis, is_before ? -count : extent, count);
}

void lower_pad(OpContext& op) {
  flow::Builder& flow = op.flow();
  const TensorType& data = op.inputs()[0];
  const std::size_t rank = data.dims.size();
  if (!op.attributes().has("after")) op.attributes().require("before");
  const Dims before = op.one_for_each_axis("before", rank).value_or(Dims(rank));
  const Dims after = op.one_for_each_axis("after", rank).value_or(Dims(rank));
  op.record("before", before);
  op.record("after", after);
  const auto mode = op.choice<PadMode>("mode", {"constant", "edge", "reflect", "wrap"});
  if (mode != PadMode::constant && op.attributes().has("value"))
    refuse(R"("value" goes only with the mode "constant")");
  const std::uint64_t filler =
      mode == PadMode::constant ? op.stored_value("value", data.dtype, zero_of(data)) : 0;

  // Negative numbers crop, and what is left is padded.
  ValueId value = op.input(0);
  Dims dims = data.dims;
  for (int axis = 0; axis < count_of(dims); ++axis) {
    const std::int64_t extent = dims[axis];
    const std::int64_t first = -std::clamp<std::int64_t>(before[axis], -extent, 0);
    const std::int64_t kept = extent - first + std::clamp<std::int64_t>(after[axis], -extent, 0);
    if (before[axis] < -extent || after[axis] < -extent || kept < 0)
      refuse("before {} and after {} crop more than the extent {} of axis {}", before[axis], after[axis],
             extent, axis);
    if (__builtin_add_overflow(extent, before[axis], &dims[axis]) ||
        __builtin_add_overflow(dims[axis], after[axis], &dims[axis]))
      refuse("the byte size of the output overflows 63 bits");
    if (mode != PadMode::constant && kept == 0 && dims[axis] > 0)
      refuse("axis {} is empty, so only the mode \"constant\" can pad it", axis);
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
  return {{"pad", OpFamily::other, one_input, {"before", "after", "mode", "value"}, lower_pad}};
}

}  // namespace kiln
