#include <algorithm>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/ops/indices.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

/// The output's dtype and quantization: the value tensors' if there are any.
ValueType value_type(OpContext& op) {
  const std::vector<ValueType>& inputs = op.inputs();
  if (inputs.size() == 1) {
    const TensorSpec requested = op.requested_output();
    return {requested.dtype.value_or(DType::f32), {}, {}, requested.quantization};
  }
  for (const std::string_view key : {"on", "off"}) {
    if (op.has(key)) refuse_key(key, "\"{}\" cannot be baked in when the values are tensors", key);
  }
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    if (inputs[i].element_count() != 1) {
      refuse("the {} tensor must have one element, but is {}", i == 1 ? "on" : "off", to_string(inputs[i]));
    }
  }
  const ValueType& on = inputs[1];
  if (inputs.back().dtype != on.dtype || inputs.back().quantization != on.quantization) {
    refuse("on is {} but off is {}; their dtype and quantization must match", to_string(on),
           to_string(inputs.back()));
  }
  return {on.dtype, {}, {}, on.quantization};
}

flow::ValueId stored_or_baked(OpContext& op, DType dtype, std::string_view key, int position,
                              std::int64_t fallback) {
  if (position < count_of(op.inputs())) return op.flow().reshape(op.input(position), {});
  return op.flow().constant(
      key, dtype, op.inputs().size() == 1 ? op.stored_value(key, dtype, fallback) : to_bits(dtype, fallback));
}

/// Comparing in the output's width, where the depth allows, keeps vector lanes the same size.
DType class_type(DType output, std::int64_t depth) {
  int bytes = std::min(bytes_of(output), 4);
  while (static_cast<std::uint64_t>(depth) > highest_integer(integer_type(bytes, false))) bytes *= 2;
  return integer_type(bytes, false);
}

void lower_one_hot(OpContext& op) {
  const ValueType& indices = op.inputs()[0];
  check_index_type(indices);
  const std::int64_t depth = op.integer("depth");
  const int axis = op.axis(indices.dims.size() + 1);
  const auto negative = op.choice<NegativeIndex>("negative");

  ValueType inferred = value_type(op);
  inferred.dims = indices.dims;
  inferred.dims.insert(inferred.dims.begin() + axis, depth);
  const ValueType& output = op.set_outputs({inferred})[0];

  flow::Builder& flow = op.flow();
  const Index index = resolve_index(flow, op.input(0), depth, negative == NegativeIndex::wrap);
  // An index out of range becomes the depth itself, which no class equals.
  const DType compared = class_type(output.dtype, depth);
  const flow::ValueId hot =
      flow.cast("hot", compared, flow.apply("capped", ir::Op::min, {index.place, index.bound}));
  flow::Dims column = output.dims;
  column[axis] = 1;
  const flow::ValueId label = flow.position("label", compared, output.dims, axis);
  const flow::ValueId is_hot = flow.apply("is_hot", ir::Op::equal, {label, flow.reshape(hot, column)});
  const flow::ValueId on = stored_or_baked(op, output.dtype, "on", 1, 1);
  const flow::ValueId off = stored_or_baked(op, output.dtype, "off", 2, zero_of(output));
  op.add_result(flow.apply("value", ir::Op::select, {is_hot, on, off}));
}

}  // namespace

OpList one_hot_ops() {
  return {
      {"one_hot",
       "A new axis that holds the on value at each integer index, and the off value elsewhere. An index "
       "outside "
       "the depth gives only off values.",
       OpFamily::core,
       {{"indices", "on", "off"}, 2},
       {attribute::integer("depth", "The number of classes.").required().from(1),
        attribute::axis(-1, "Where the depth goes in the output."),
        attribute::choice("negative", {"wrap", "off"},
                          "Whether a negative index counts from the end, or is outside."),
        attribute::element("on", "The stored value at the index, if no tensor gives it.").by_default(1),
        attribute::element(
            "off", "The stored value elsewhere, if no tensor gives it. By default 0, or the zero point.")},
       lower_one_hot}};
}

Op op::one_hot(const OneHotOptions& options) {
  return OpSpec("one_hot")
      .with("depth", options.depth)
      .with("axis", options.axis)
      .with("negative", options.negative)
      .with("on", options.on)
      .with("off", options.off)
      .with_output(options.dtype, options.quantization)
      .finish();
}

}  // namespace kiln
