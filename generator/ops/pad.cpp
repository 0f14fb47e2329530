#include <algorithm>
#include <utility>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

using flow::Dims;
using flow::ValueId;

/// For each place along an axis of the padded `dims`, the place in an extent that it repeats.
ValueId repeated_place(flow::Builder& flow, Dims dims, int axis, const Extent& extent, const Extent& before,
                       Padding mode) {
  const DType type = surely_at_most(dims[axis], 1 << 29) ? DType::i32 : DType::i64;
  const auto number = [&](const Extent& amount) { return flow.amount("number", type, amount); };
  const auto apply = [&](ir::Op op, ValueId left, ValueId right) {
    return flow.apply("place", op, {left, right});
  };
  const Extent margin = larger(before, dims[axis] - extent - before);
  for (int other = 0; other < count_of(dims); ++other) dims[other] = other == axis ? dims[axis] : 1;
  ValueId place = apply(ir::Op::sub, flow.position("position", type, dims, axis), number(before));
  const Extent last = excess(extent - 1);
  if (mode == Padding::edge) return apply(ir::Op::min, apply(ir::Op::max, place, number(0)), number(last));

  // A reflection is the same on both sides of 0, and a wrap is the same after any number of periods.
  const bool reflects = mode == Padding::reflect;
  const Extent period = reflects ? larger(2 * last, 1) : last + 1;
  place = reflects ? apply(ir::Op::max, place, apply(ir::Op::sub, number(0), place))
                   : apply(ir::Op::add, place, number(ceil_div(before, period) * period));
  if (!reflects || !surely_below(margin, extent)) {
    const ValueId count = flow.cast("place", word_type(type), place);
    const ValueId length = flow.amount("period", word_type(type), period);
    place =
        flow.cast("place", type,
                  apply(ir::Op::sub, count, apply(ir::Op::mul, apply(ir::Op::div, count, length), length)));
  }
  return reflects ? apply(ir::Op::min, place, apply(ir::Op::sub, number(period), place)) : place;
}

/// The value with the margins that make it as large as `dims`.
ValueId padded(flow::Builder& flow, ValueId value, const Dims& dims, const std::vector<std::int64_t>& before,
               Padding mode, std::uint64_t filler) {
  const Dims given = flow.dims(value);
  if (given == dims) return value;
  std::vector<flow::Source> sources = flow::same_axes(dims.size());
  std::vector<ValueId> places;
  const bool fills = mode == Padding::constant || product_of(dims) == 0;
  for (int axis = 0; axis < count_of(dims); ++axis) {
    if (given[axis] == dims[axis]) continue;
    if (fills) {
      sources[axis] = {.axis = axis, .offset = -excess(before[axis]), .is_bounded = true};
    } else {
      places.push_back(repeated_place(flow, dims, axis, given[axis], excess(before[axis]), mode));
      sources[axis] = {.index = count_of(places)};
    }
  }
  return fills ? flow.bounded_view(value, dims, std::move(sources), filler)
               : flow.view(value, dims, std::move(sources), places);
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
  const auto mode = op.choice<Padding>("mode");
  if (mode != Padding::constant && op.has("value"))
    refuse_key("value", R"("value" goes only with the mode "constant")");
  const std::uint64_t filler =
      mode == Padding::constant ? op.stored_value("value", data.dtype, zero_of(data)) : 0;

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
    if (mode != Padding::constant && dims[axis] != kept)
      flow.require_at_most(1, kept,
                           fmt::format("axis {} is empty, so only the mode \"constant\" can pad it", axis));
    value = flow.slice(value, axis, first, kept);
  }
  op.set_moved_output(dims);
  op.add_result(padded(flow, value, dims, before, mode, filler));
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
