#include "generator/ops/indices.h"

#include <limits>

#include "generator/base/dtype.h"
#include "generator/base/fail.h"

namespace kiln {

void check_index_type(const ValueType& indices) {
  if (!is_integer(indices.dtype))
    refuse("indices must have an integer dtype, not {}", name_of(indices.dtype));
  if (indices.quantization) refuse("indices cannot have a scale");
}

Index resolve_index(flow::Builder& flow, flow::ValueId indices, const Extent& bound, bool wrap) {
  const bool is_signed = is_signed_integer(flow.type(indices));
  const bool is_wide =
      bytes_of(flow.type(indices)) == 8 || !surely_at_most(bound, std::numeric_limits<std::int32_t>::max());
  const DType type = integer_type(is_wide ? 8 : 4, is_signed);
  Index index{};
  index.given = flow.cast("widened", type, indices);
  index.wrapped = index.given;
  index.bound = flow.amount("bound", word_type(type), bound);
  if (is_signed && wrap) {
    // Adding the bound or nothing, not choosing between two sums, keeps the addition from overflowing.
    const flow::ValueId zero = flow.constant("first", type, 0);
    const flow::ValueId negative = flow.apply("negative", ir::Op::less, {index.given, zero});
    const flow::ValueId turn =
        flow.apply("turn", ir::Op::select, {negative, flow.amount("wrap", type, bound), zero});
    index.wrapped = flow.apply("wrapped", ir::Op::add, {index.given, turn});
  }
  index.place = flow.cast("place", word_type(type), index.wrapped);
  index.in_range = flow.apply("in_range", ir::Op::less, {index.place, index.bound});
  return index;
}

flow::ValueId nearest_valid(flow::Builder& flow, const Index& index, const Extent& bound, OutOfRange policy) {
  // Unless the caller asked to clamp, the value is discarded and any valid place will do.
  flow::ValueId place = index.place;
  if (policy == OutOfRange::clamp && is_signed_integer(flow.type(index.wrapped))) {
    const flow::ValueId lowest = flow.constant("lowest", flow.type(index.wrapped), 0);
    place =
        flow.cast("positive", flow.type(place), flow.apply("raised", ir::Op::max, {index.wrapped, lowest}));
  }
  return flow.apply("nearest", ir::Op::min,
                    {place, flow.amount("last", flow.type(place), excess(bound - 1))});
}

}  // namespace kiln
