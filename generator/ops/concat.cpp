#include <algorithm>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

ValueType infer_output(OpContext& op, int axis) {
  const ValueType& first = op.inputs()[0];
  ValueType output{first.dtype, first.dims, {}, first.quantization};
  output.dims[axis] = 0;
  for (int i = 0; i < count_of(op.inputs()); ++i) {
    const ValueType& piece = op.inputs()[i];
    const auto mismatch = [&](std::string_view rule) {
      within({"inputs", i}, "", [&] {
        refuse("inputs[{}] is {} but inputs[0] is {}; {}", i, to_string(piece), to_string(first), rule);
      });
    };
    if (piece.dtype != first.dtype) mismatch("the dtype must be the same");
    if (piece.dims.size() != first.dims.size()) mismatch("the rank must be the same");
    for (int other = 0; other < count_of(first.dims); ++other) {
      if (other == axis) continue;
      if (!may_equal(piece.dims[other], output.dims[other])) mismatch("dims may differ only along the axis");
      output.dims[other] = flow::plainer(output.dims[other], piece.dims[other]);
    }
    if (piece.quantization.has_value() != first.quantization.has_value())
      mismatch("all or none must have a scale");
    output.dims[axis] += piece.dims[axis];
  }
  if (const auto requested = op.requested_output().quantization) {
    if (!first.quantization) refuse_key("output", "the output has a scale, but the inputs have none");
    output.quantization = requested;
  }
  return output;
}

void lower_concat(OpContext& op) {
  const int axis = op.axis(op.inputs()[0].dims.size());
  const auto rounding = op.choice<Rounding>("rounding");
  const ValueType& output = op.set_outputs({infer_output(op, axis)})[0];

  const auto differs = [&](const ValueType& piece) {
    return piece.element_count() != 0 && piece.quantization != output.quantization;
  };
  const bool requantizes = std::ranges::any_of(op.inputs(), differs);
  // A table can also leave bytes as they are, so with one all the pieces share a body and a launch.
  const bool all_use_tables = bytes_of(output.dtype) == 1 && requantizes;

  std::vector<flow::ValueId> pieces;
  flow::Dims dims = output.dims;
  for (int i = 0; i < count_of(op.inputs()); ++i) {
    const ValueType& piece = op.inputs()[i];
    const flow::ValueId value =
        all_use_tables || differs(piece)
            ? op.flow().requantize(op.input(i), {*piece.quantization, *output.quantization, rounding})
            : op.input(i);
    dims[axis] = piece.dims[axis];
    pieces.push_back(op.flow().conform(value, dims));
  }
  const flow::ValueId whole = op.flow().concat(pieces, axis);
  op.add_result(requantizes ? op.flow().pin(whole) : whole);
}

}  // namespace

OpList concat_ops() {
  return {
      {"concat",
       "Joins 1 to 4,096 pieces of one dtype. Quantized ones are converted to the output's scale and zero "
       "point, by default the first's.",
       OpFamily::core,
       {.names = {"pieces"}, .repeats = true},
       {attribute::axis(std::nullopt, "The axis along which they are joined."),
        attribute::choice("rounding", {"half_even", "half_away"}, "How that conversion rounds a tie.")},
       lower_concat,
       {"concatenate", "concatenation", "cat"}}};
}

Op op::concat(const ConcatOptions& options) {
  return OpSpec("concat")
      .with("axis", options.axis)
      .with("rounding", options.rounding)
      .with_output({}, options.quantization)
      .finish();
}

}  // namespace kiln
