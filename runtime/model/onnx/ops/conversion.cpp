#include "generator/base/dtype.h"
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

Values translate_dequantize(Translation& t) {
  Values operands{t.input(0)};
  const OpSpec op = linear_op(t, "dequantize", DType::f32, operands);
  const ElementType element = t.integer("output_dtype", 0);
  return {t.cast(t.apply(op, operands), element != 0 ? dtype_of(element) : t.dtype(t.input(1)))};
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
