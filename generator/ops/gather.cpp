#include "generator/descriptor/dtype.h"
#include "generator/descriptor/spelling.h"
#include "generator/fail.h"
#include "generator/ops/indices.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

using Numbers = std::vector<std::int64_t>;

Numbers replace_axis(Numbers values, int axis, const Numbers& replacement) {
  values.insert(values.erase(values.begin() + axis), replacement.begin(), replacement.end());
  return values;
}

ir::NodeId nearest_valid(ir::Builder& body, const LoadedIndex& index, std::int64_t bound, OutOfRange policy) {
  // Unless the caller asked to clamp, the value is discarded and any valid place will do.
  ir::NodeId place = index.place;
  if (policy == OutOfRange::clamp && is_signed_integer(body.type_of(index.wrapped))) {
    const ir::NodeId lowest = body.constant("lowest", body.type_of(index.wrapped), 0);
    place = body.cast("positive", body.type_of(place),
                      body.apply("raised", ir::Op::max, {index.wrapped, lowest}));
  }
  return body.apply("nearest", ir::Op::min, {place, body.constant("last", body.type_of(place), bound - 1)});
}

ir::Region gather_region(const OpContext& op, const TensorType& output, int axis, OutOfRange policy) {
  const TensorType& data = op.inputs()[0];
  const TensorType& indices = op.inputs()[1];
  const std::int64_t bound = data.dims[axis];
  const DType word = word_type(data.dtype);

  ir::Builder body(output.dims);
  const std::int64_t zero_point = data.quantization ? data.quantization->zero_point : 0;
  ir::NodeId result = body.constant("zero", word, to_bits(data.dtype, zero_point));
  if (bound > 0) {
    ir::Access index_access = op.input_access(1);
    index_access.strides = replace_axis(Numbers(data.dims.size()), axis, index_access.strides);
    const LoadedIndex index = load_index(body, indices.dtype, index_access, bound, true);

    ir::Access source = op.input_access(0);
    source.indirect = {{nearest_valid(body, index, bound, policy), source.strides[axis], bound}};
    source.strides = replace_axis(source.strides, axis, Numbers(indices.dims.size()));
    const ir::NodeId found = body.load("found", word, source);
    result = policy == OutOfRange::clamp
                 ? found
                 : body.apply("value", ir::Op::select, {index.in_range, found, result});
  }
  body.store(op.output_access(0), result);
  return std::move(body).finish();
}

ir::Region index_check(const OpContext& op, std::int64_t bound) {
  const TensorType& indices = op.inputs()[1];
  ir::Builder body(indices.dims);
  const LoadedIndex index = load_index(body, indices.dtype, op.input_access(1), bound, true);
  body.report_unless(index.in_range, index.given, index.bound);
  return std::move(body).finish();
}

}  // namespace

void lower_gather(OpContext& op) {
  const TensorType& data = op.inputs()[0];
  const TensorType& indices = op.inputs()[1];
  check_index_type(indices);
  const int axis = op.axis(data.dims.size(), 0);
  const auto policy = op.choice<OutOfRange>("out_of_range", out_of_range_names);
  const TensorType& output =
      op.set_outputs({{data.dtype, replace_axis(data.dims, axis, indices.dims), {}, data.quantization}})[0];
  if (policy == OutOfRange::clamp && data.dims[axis] == 0 && output.element_count() > 0) {
    refuse("out_of_range is clamp, but the gathered axis is empty: there is nothing to clamp to");
  }
  op.add_region(gather_region(op, output, axis, policy));
  if (policy == OutOfRange::error) op.add_check(index_check(op, data.dims[axis]));
}

}  // namespace kiln
