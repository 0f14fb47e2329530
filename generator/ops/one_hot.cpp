#include <algorithm>

#include "generator/arithmetic.h"
#include "generator/descriptor/dtype.h"
#include "generator/descriptor/spelling.h"
#include "generator/fail.h"
#include "generator/ops/indices.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

/// The output's dtype and quantization: the value tensors' if there are any.
TensorType value_type(OpContext& op) {
  const std::vector<TensorType>& inputs = op.inputs();
  if (inputs.size() == 1) {
    const TensorSpec requested = op.requested_output();
    return {requested.dtype.value_or(DType::f32), {}, {}, requested.quantization};
  }
  for (const std::string_view key : {"on", "off"}) {
    if (op.attributes().has(key)) refuse("\"{}\" cannot be baked in when the values are tensors", key);
  }
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    if (inputs[i].element_count() != 1) {
      refuse("the {} tensor must have one element, but is {}", i == 1 ? "on" : "off", to_string(inputs[i]));
    }
  }
  const TensorType& on = inputs[1];
  if (inputs.back().dtype != on.dtype || inputs.back().quantization != on.quantization) {
    refuse("on is {} but off is {}; their dtype and quantization must match", to_string(on),
           to_string(inputs.back()));
  }
  return {on.dtype, {}, {}, on.quantization};
}

ir::NodeId value_node(OpContext& op, ir::Builder& body, const TensorType& output, const std::string& key,
                      int position, std::int64_t fallback) {
  const DType word = word_type(output.dtype);
  if (position < count_of(op.inputs())) {
    return body.load(key, word,
                     {.buffer = position, .strides = std::vector<std::int64_t>(output.dims.size())});
  }
  const Scalar value = op.attributes().scalar(key).value_or(fallback);
  const std::uint64_t bits = with_context(key, [&] { return to_bits(output.dtype, value); });
  if (op.inputs().size() == 1) op.record(key, spell(from_bits(output.dtype, bits)));
  return body.constant(key, word, bits);
}

/// Comparing in the output's width, where the depth allows, keeps vector lanes the same size.
DType class_type(DType output, std::int64_t depth) {
  int bytes = std::min(bytes_of(output), 4);
  while (static_cast<std::uint64_t>(depth) > highest_integer(integer_type(bytes, false))) bytes *= 2;
  return integer_type(bytes, false);
}

}  // namespace

void lower_one_hot(OpContext& op) {
  const TensorType& indices = op.inputs()[0];
  check_index_type(indices);
  op.attributes().require("depth");
  const std::int64_t depth = op.attributes().integer("depth").value_or(0);
  if (depth < 1) refuse("depth must be 1 or more, not {}", depth);
  op.record("depth", fmt::to_string(depth));
  const int axis = op.axis(indices.dims.size() + 1, -1);
  const auto negative = op.choice<NegativeIndex>("negative", negative_index_names);

  TensorType inferred = value_type(op);
  inferred.dims = indices.dims;
  inferred.dims.insert(inferred.dims.begin() + axis, depth);
  const TensorType& output = op.set_outputs({inferred})[0];

  ir::Builder body(output.dims);
  ir::Access index_access = op.input_access(0);
  index_access.strides.insert(index_access.strides.begin() + axis, 0);
  const LoadedIndex index =
      load_index(body, indices.dtype, index_access, depth, negative == NegativeIndex::wrap);
  // An index out of range becomes the depth itself, which no class equals.
  const DType compared = class_type(output.dtype, depth);
  const ir::NodeId hot =
      body.cast("hot", compared, body.apply("capped", ir::Op::min, {index.place, index.bound}));
  const ir::NodeId is_hot =
      body.apply("is_hot", ir::Op::equal, {body.position("label", compared, axis), hot});
  const ir::NodeId on = value_node(op, body, output, "on", 1, 1);
  const ir::NodeId off =
      value_node(op, body, output, "off", 2, output.quantization ? output.quantization->zero_point : 0);
  body.store(op.output_access(0), body.apply("value", ir::Op::select, {is_hot, on, off}));
  op.add_region(std::move(body).finish());
}

}  // namespace kiln
