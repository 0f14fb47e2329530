// The ops of quantized models: ONNX's own, and those that ONNX Runtime's quantizer writes.
#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

/// An input with its scale and its zero point, which follow it.
struct QuantizedInput {
  QuantizedInput(Translation& t, std::size_t position)
      : QuantizedInput(t, t.input(position), t.input(position + 1), position + 2) {}
  QuantizedInput(Translation& t, ValueId data, ValueId factor, std::size_t zero_position)
      : levels(data),
        scale(t.widen(factor)),
        zero_point(t.has_input(zero_position) ? t.input(zero_position) : t.scalar_like(data, 0)) {}

  ValueId levels;
  ValueId scale;
  ValueId zero_point;
};

Values factors(const QuantizedInput& a, const QuantizedInput& b) {
  return {a.levels, b.levels, a.zero_point, b.zero_point};
}

/// The inputs of MatMulInteger and ConvInteger.
Values integer_operands(Translation& t) {
  Values operands{t.input(0), t.input(1)};
  for (const std::size_t position : {2, 3})
    operands.push_back(t.has_input(position) ? t.input(position) : t.scalar_like(operands[position - 2], 0));
  return operands;
}

/// A list, shaped to broadcast along the axis that has `later` axes after it.
ValueId along_axis(Translation& t, ValueId list, std::size_t later) {
  Extents dims = t.dims(list);
  if (dims.size() != 1) return list;
  if (dims[0] == 1) return t.reshape(list, {});
  dims.resize(later + 1, 1);
  return t.reshape(list, dims);
}

ValueId rescaled(Translation& t, ValueId sums, ValueId left_scale, ValueId right_scale) {
  return t.apply("mul", {t.cast(sums, DType::f32), t.apply("mul", {left_scale, right_scale})});
}

/// `bias` is the position of an optional one, in the units of the sums.
ValueId real_product(Translation& t, const QuantizedInput& a, const QuantizedInput& b,
                     std::optional<std::size_t> bias = {}) {
  ValueId sums = t.apply("matmul_integer", factors(a, b));
  if (bias && t.has_input(*bias)) sums = t.apply("add", {sums, t.input(*bias)});
  return rescaled(t, sums, along_axis(t, a.scale, 1), along_axis(t, b.scale, 0));
}

/// With the scale at this position, and the zero point after it.
Values requantized(Translation& t, ValueId real, std::size_t position, ValueId like) {
  const ValueId zero_point =
      t.has_input(position + 1) ? t.scalar_input(position + 1) : t.scalar_like(like, 0);
  return {t.apply("quantize", {real, t.widen(t.scalar_input(position)), zero_point})};
}

ValueId dequantized(Translation& t, std::size_t position) {
  const QuantizedInput x(t, position);
  return t.apply("dequantize", {x.levels, x.scale, x.zero_point});
}

Values translate_qlinear_matmul(Translation& t) {
  const QuantizedInput a(t, 0);
  return requantized(t, real_product(t, a, QuantizedInput(t, 3)), 6, a.levels);
}

Values translate_qlinear_conv(Translation& t) {
  const QuantizedInput x(t, 0);
  const QuantizedInput w(t, 3);
  ValueId sums = convolve(t, "conv_integer", factors(x, w));
  const std::size_t spatial = t.dims(sums).size() - 2;
  if (t.has_input(8)) sums = t.apply("add", {sums, along_axis(t, t.input(8), spatial)});
  return requantized(t, rescaled(t, sums, t.widen(t.scalar_input(1)), along_axis(t, w.scale, spatial)), 6,
                     x.levels);
}

Values translate_qgemm(Translation& t) {
  QuantizedInput a(t, 0);
  QuantizedInput b(t, 3);
  a.levels = gemm_factor(t, 0, "transA");
  b.levels = gemm_factor(t, 3, "transB");
  b.scale = t.apply("mul", {b.scale, t.scalar_like(b.scale, t.real("alpha", 1))});
  const ValueId product = real_product(t, a, b, 6);
  return t.has_input(7) ? requantized(t, product, 7, a.levels) : Values{product};
}

Values with_real_bias(Translation& t, ValueId product, std::size_t position) {
  if (t.has_input(position)) product = t.apply("add", {product, t.widen(t.input(position))});
  return {t.cast(product, t.dtype(t.input(2)))};
}

Values translate_integer_to_float(Translation& t) {
  const QuantizedInput a(t, t.input(0), t.input(2), 4);
  return with_real_bias(t, real_product(t, a, QuantizedInput(t, t.input(1), t.input(3), 5)), 6);
}

Values translate_dynamic_matmul(Translation& t) {
  const Values made = quantize_dynamically(t);
  QuantizedInput a(t, made[0], made[1], t.input_count());
  a.zero_point = made[2];
  return with_real_bias(t, real_product(t, a, QuantizedInput(t, 1)), 4);
}

OnnxOp in_reals(std::string_view name, std::function<ValueId(Translation&, ValueId)> function) {
  return {name, 1, 5, [function = std::move(function)](Translation& t) {
            return requantized(t, function(t, dequantized(t, 0)), 3, t.input(0));
          }};
}

OnnxOp pair_in_reals(std::string_view name, const char* type) {
  return {name, 1, 8, [type](Translation& t) {
            return requantized(t, t.apply(type, {dequantized(t, 0), dequantized(t, 3)}), 6, t.input(0));
          }};
}

Values translate_qlinear_concat(Translation& t) {
  Values pieces{dequantized(t, 2)};
  for (std::size_t position = 5; position < t.input_count(); position += 3)
    pieces.push_back(dequantized(t, position));
  return requantized(t, t.apply(OpSpec("concat").with("axis", t.integer("axis")), pieces), 0, t.input(2));
}

ValueId mean_of_planes(Translation& t, ValueId x) {
  t.require("channels_last", 0);
  return t.reduce("reduce_mean", x, axes_between(2, t.dims(x).size()));
}

ValueId mean_of_windows(Translation& t, ValueId x) {
  t.require("channels_last", 0);
  return average_pool(t, x);
}

ValueId leaky_rectifier(Translation& t, ValueId x) {
  return t.apply(OpSpec("leaky_relu").with("alpha", t.attribute<double>("alpha")), {x});
}

ValueId softmax_of_levels(Translation& t, ValueId x) {
  const std::size_t rank = t.dims(x).size();
  const std::int64_t axis = wrap_axis(t.integer("axis", -1), rank);
  if (t.integer("opset") < 13 && std::cmp_not_equal(axis + 1, rank))
    leave_out("before opset 13, only the last axis is supported");
  return t.apply(OpSpec("softmax").with("axis", axis), {x});
}

}  // namespace

std::vector<OnnxOp> quantized_ops() {
  return {{"ConvInteger", 10, 4,
           [](Translation& t) -> Values { return {convolve(t, "conv_integer", integer_operands(t))}; }},
          {"MatMulInteger", 10, 4,
           [](Translation& t) -> Values { return {t.apply("matmul_integer", integer_operands(t))}; }},
          {"QLinearConv", 10, 9, translate_qlinear_conv},
          {"QLinearMatMul", 10, 8, translate_qlinear_matmul},
          {"com.microsoft.DynamicQuantizeMatMul", 1, 5, translate_dynamic_matmul},
          {"com.microsoft.MatMulIntegerToFloat", 1, 7, translate_integer_to_float},
          {"com.microsoft.QGemm", 1, 9, translate_qgemm},
          {"com.microsoft.QLinearConcat", 1, variadic, translate_qlinear_concat},
          pair_in_reals("com.microsoft.QLinearAdd", "add"),
          pair_in_reals("com.microsoft.QLinearMul", "mul"),
          in_reals("com.microsoft.QLinearAveragePool", mean_of_windows),
          in_reals("com.microsoft.QLinearGlobalAveragePool", mean_of_planes),
          in_reals("com.microsoft.QLinearLeakyRelu", leaky_rectifier),
          in_reals("com.microsoft.QLinearSigmoid",
                   [](Translation& t, ValueId x) { return t.apply("sigmoid", {x}); }),
          in_reals("com.microsoft.QLinearSoftmax", softmax_of_levels)};
}

}  // namespace kiln::importer
