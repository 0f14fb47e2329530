#include "generator/base/dtype.h"
#include "runtime/model/onnx/ops/nibbles.h"
#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

Values cast_to(Translation& t, DType dtype) {
  // These concern only 8-bit floats.
  t.skip("saturate");
  t.skip("round_mode");
  const ValueId x = t.input(0);
  const bool is_plain = (t.dtype(x) == DType::f64) == (dtype == DType::f64) && !t.stands_for_f64(x);
  return {is_plain ? t.cast(x, dtype) : cast_with_f64(t, dtype)};
}

Values translate_cast_like(Translation& t) {
  return cast_to(t, t.stands_for_f64(t.input(1)) ? DType::f64 : t.dtype(t.input(1)));
}

/// The op with its axis, and the operands after the data. The scale gets the dtype `precision`.
OpSpec linear_op(Translation& t, const char* type, DType precision, Values& operands) {
  operands.push_back(t.cast(t.widen(t.input(1)), precision));
  if (t.has_input(2)) operands.push_back(t.input(2));
  const Extents& scales = t.dims(operands[1]);
  const std::int64_t axis = t.integer("axis", 1);
  if (const std::int64_t block = t.integer("block_size", 0); block != 0)
    return OpSpec(type).with("axis", axis).with("block_size", block);
  return extent_of(scales, 0, scales.size()) == 1 ? OpSpec(type) : OpSpec(type).with("axis", axis);
}

/// The division's dtype decides between two levels near a half. It is `precision`, or else the scale's.
Values translate_quantize(Translation& t) {
  t.skip("saturate");
  const ElementType asked = t.integer("precision", 0);
  const DType precision = asked != 0 ? dtype_of(asked) : t.dtype(t.input(1));
  if (arithmetic_type(precision) != DType::f32)
    leave_out("a division in {} is not supported", name_of(precision));
  Values operands{t.cast(t.input(0), DType::f32)};
  OpSpec op = linear_op(t, "quantize", precision, operands);
  if (const ElementType element = t.integer("output_dtype", 0); element != 0)
    op.with_output(dtype_of(element));
  return {t.apply(op, operands)};
}

/// A stored matrix in blocks is laid out with each block's levels side by side, as products stream them.
/// Nothing for any other tensor.
std::optional<Expression> dequantized_matrix(Translation& t, std::int64_t block, DType dtype) {
  const bool has_pairs = is_4_bit(t.shape(t.input(0)).element);
  const auto is_matrix = [&](std::size_t position) {
    return !t.has_input(position) ||
           (t.is_constant(t.input(position)) && t.dims(t.input(position)).size() == 2);
  };
  if (block == 0 || !is_matrix(0) || !is_matrix(1) || !is_matrix(2)) return std::nullopt;
  const bool turns = wrap_axis(t.integer("axis", 1), 2) == 0;
  const auto laid_out = [&](std::size_t position) -> std::optional<Expression> {
    if (has_pairs && position != 1) return level_pairs(t, position, turns);
    const Expression x = input_of(t, position);
    // Arithmetic is carried out at load, where a view is not.
    return turns ? x.transpose({1, 0}) * x.number(1) : x;
  };
  const std::optional<Expression> levels = laid_out(0);
  const Expression scales = laid_out(1).value();
  const std::optional<Expression> zero_points = t.has_input(2) ? laid_out(2)
                                                : has_pairs    ? common_zero_points(t, scales)
                                                               : std::nullopt;
  if (!levels || (t.has_input(2) && !zero_points)) return std::nullopt;
  Values operands{levels->id, scales.id};
  if (zero_points) operands.push_back(zero_points->id);
  OpSpec op = OpSpec("dequantize").with("axis", 1).with("block_size", block).with_output(dtype);
  const Expression matrix = scales.with(t.apply(has_pairs ? op.with("bits", 4) : op, operands));
  return turns ? matrix.transpose({1, 0}) : matrix;
}

Values translate_dequantize(Translation& t) {
  const ElementType element = t.integer("output_dtype", 0);
  const DType dtype = element != 0 ? dtype_of(element) : t.dtype(t.input(1));
  if (const std::optional<Expression> matrix = dequantized_matrix(t, t.integer("block_size", 0), dtype))
    return {matrix->id};
  if (is_4_bit(t.shape(t.input(0)).element)) {
    const auto as_steps = [&](std::size_t position) {
      return (single_levels(t, position).cast(DType::i8) + static_cast<double>(-zero_level(t, position))).id;
    };
    if (t.has_input(2)) t.replace_input(2, as_steps(2));
    t.replace_input(0, as_steps(0));
  }
  Values operands{t.input(0)};
  const OpSpec op = linear_op(t, "dequantize", DType::f32, operands);
  return {t.cast(t.apply(op, operands), dtype)};
}

}  // namespace

Values quantize_dynamically(Translation& t) {
  const ValueId x = t.widen(t.input(0));
  const Dims axes = axes_between(0, t.dims(x).size());
  const ValueId zero = t.scalar_like(x, 0);
  const ValueId low = t.apply("min", {t.reduce("reduce_min", x, axes, false), zero});
  const ValueId high = t.apply("max", {t.reduce("reduce_max", x, axes, false), zero});
  const ValueId step = t.apply("div", {t.apply("sub", {high, low}), t.scalar_like(x, 255)});
  const ValueId scale = t.apply("where", {t.apply("equal", {high, low}), t.scalar_like(x, 1), step});
  const ValueId zero_point = t.apply("quantize", {t.apply("neg", {low}), scale});
  return {t.apply("quantize", {x, scale, zero_point}), scale, zero_point};
}

std::vector<OnnxOp> conversion_ops() {
  return {{"Cast", 6, 1, [](Translation& t) { return cast_to(t, dtype_of(t.integer("to"))); }},
          {"BitCast", 26, 1,
           [](Translation& t) -> Values {
             return {t.apply(OpSpec("bit_cast").with("to", std::string(name_of(dtype_of(t.integer("to"))))),
                             {t.input(0)})};
           }},
          {"CastLike", 15, 2, translate_cast_like},
          {"DequantizeLinear", 10, 3, translate_dequantize},
          {"DynamicQuantizeLinear", 11, 1, quantize_dynamically},
          {"QuantizeLinear", 10, 3, translate_quantize},
          {"com.microsoft.DequantizeLinear", 1, 3, translate_dequantize},
          {"com.microsoft.QuantizeLinear", 1, 3, translate_quantize}};
}

}  // namespace kiln::importer
