#include <limits>

#include "generator/base/dtype.h"
#include "runtime/model/onnx/formulas.h"
#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

OnnxOp direct(std::string_view name, std::size_t inputs, const char* type) {
  return {name, 1, inputs, [type](Translation& t) -> Values { return {t.apply(type, t.all_inputs())}; }};
}

ValueId chain(Translation& t, const char* type, const Values& operands) {
  ValueId result = operands.front();
  for (std::size_t i = 1; i < operands.size(); ++i) result = t.apply(type, {result, operands[i]});
  return result;
}

OnnxOp chained(std::string_view name, const char* type) {
  return {name, 1, variadic, [type](Translation& t) -> Values { return {chain(t, type, t.all_inputs())}; }};
}

/// Not the negation of the opposite, which would be true of NaN.
OnnxOp or_equal(std::string_view name, const char* type) {
  return {name, 12, 2, [type](Translation& t) -> Values {
            return {t.apply("or", {t.apply(type, t.all_inputs()), t.apply("equal", t.all_inputs())})};
          }};
}

Values translate_mean(Translation& t) {
  Values operands = t.all_inputs();
  for (ValueId& operand : operands) operand = t.widen(operand);
  const ValueId sum = chain(t, "add", operands);
  return {t.cast(t.apply("div", {sum, t.scalar_like(sum, operands.size())}), t.dtype(t.input(0)))};
}

Values translate_xor(Translation& t) {
  const ValueId both = t.apply("and", t.all_inputs());
  return {t.apply("and", {t.apply("or", t.all_inputs()), t.apply("not", {both})})};
}

Values translate_bit_shift(Translation& t) {
  return {t.apply(t.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? "left_shift" : "right_shift",
                  t.all_inputs())};
}

Values translate_reciprocal(Translation& t) {
  return {t.apply("div", {t.scalar_like(t.input(0), 1), t.input(0)})};
}

Values translate_sign(Translation& t) {
  const ValueId x = t.input(0);
  const ValueId zero = t.scalar_like(x, 0);
  const ValueId one = t.scalar_like(x, 1);
  const ValueId capped = t.apply("where", {t.apply("greater", {x, zero}), one, x});
  if (!is_float(t.dtype(x)) && !is_signed_integer(t.dtype(x))) return {capped};
  return {t.apply("where", {t.apply("less", {x, zero}), t.scalar_like(x, -1), capped})};
}

Values translate_is_nan(Translation& t) {
  return {t.apply("not", {t.apply("equal", {t.input(0), t.input(0)})})};
}

Values translate_is_inf(Translation& t) {
  const ValueId x = t.input(0);
  const auto matches = [&](std::string_view flag, double infinity) {
    if (t.integer(flag, 1) == 0) return t.filled(DType::boolean, t.dims(x), 0.0);
    return t.apply("equal", {x, t.scalar_like(x, infinity)});
  };
  constexpr double infinity = std::numeric_limits<double>::infinity();
  return {t.apply("or", {matches("detect_positive", infinity), matches("detect_negative", -infinity)})};
}

/// A shape's remainder by one positive number, in far shorter formulas than the general steps would give.
std::optional<ValueId> folded_remainder(Translation& t) {
  const ValueId a = t.input(0);
  const ValueId b = t.input(1);
  Extents elements = t.formulas(a);
  if (elements.empty() || t.integer("fmod", 0) != 0 || t.dtype(a) != DType::i64 || t.dtype(b) != DType::i64 ||
      !t.is_constant(b) || (!t.dims(b).empty() && (t.dims(b) != Extents{1} || t.dims(a).empty())))
    return std::nullopt;
  const std::int64_t divisor = to_integer(t.baked_scalar(1));
  if (divisor < 1) return std::nullopt;
  for (Extent& element : elements) element = modulo(element, divisor);
  return t.extents(t.dims(a), elements);
}

Values translate_mod(Translation& t) {
  const ValueId a = t.input(0);
  const ValueId b = t.input(1);
  const bool is_real = is_float(t.dtype(a));
  if (const std::optional<ValueId> folded = is_real ? std::nullopt : folded_remainder(t)) return {*folded};
  const ValueId rest =
      is_real ? t.apply("fmod", {a, b}) : t.apply("sub", {a, t.apply("mul", {t.apply("div", {a, b}), b})});
  if (t.integer("fmod", 0) != 0 || !(is_real || is_signed_integer(t.dtype(a)))) return {rest};
  const ValueId zero = t.scalar_like(a, 0);
  const ValueId opposes_divisor = t.apply(
      "where", {t.apply("less", {b, zero}), t.apply("greater", {rest, zero}), t.apply("less", {rest, zero})});
  return {t.apply("where", {opposes_divisor, t.apply("add", {rest, b}), rest})};
}

Values translate_clip(Translation& t) {
  ValueId x = t.input(0);
  OpSpec clip("clip");
  if (t.opset() < 11) {
    if (t.input_count() > 1) refuse("before opset 11, min and max are attributes and not inputs");
    constexpr double largest = std::numeric_limits<float>::max();
    clip.with("min", t.real("min", -largest)).with("max", t.real("max", largest));
    return {t.cast(t.apply(clip, {t.widen(x)}), t.dtype(x))};
  }
  if (t.has_input(1)) x = t.apply("max", {x, t.scalar_input(1)});
  if (t.has_input(2)) x = t.apply("min", {x, t.scalar_input(2)});
  return {x};
}

}  // namespace

std::vector<OnnxOp> elementwise_ops() {
  return {direct("Abs", 1, "abs"),
          direct("Add", 2, "add"),
          direct("And", 2, "and"),
          direct("Acos", 1, "acos"),
          direct("Acosh", 1, "acosh"),
          direct("Asin", 1, "asin"),
          direct("Asinh", 1, "asinh"),
          direct("Atan", 1, "atan"),
          direct("Atanh", 1, "atanh"),
          direct("Cos", 1, "cos"),
          direct("Cosh", 1, "cosh"),
          direct("Sin", 1, "sin"),
          direct("Sinh", 1, "sinh"),
          direct("Tan", 1, "tan"),
          direct("BitwiseAnd", 2, "bitwise_and"),
          direct("BitwiseNot", 1, "bitwise_not"),
          direct("BitwiseOr", 2, "bitwise_or"),
          direct("BitwiseXor", 2, "bitwise_xor"),
          direct("Div", 2, "div"),
          direct("Equal", 2, "equal"),
          direct("Greater", 2, "greater"),
          direct("Less", 2, "less"),
          direct("Mul", 2, "mul"),
          direct("Neg", 1, "neg"),
          direct("Not", 1, "not"),
          direct("Or", 2, "or"),
          direct("Pow", 2, "pow"),
          direct("Relu", 1, "relu"),
          direct("Sub", 2, "sub"),
          direct("Where", 3, "where"),
          chained("Max", "max"),
          chained("Min", "min"),
          chained("Sum", "add"),
          or_equal("GreaterOrEqual", "greater"),
          or_equal("LessOrEqual", "less"),
          {"BitShift", 11, 2, translate_bit_shift},
          {"Clip", 6, 3, translate_clip},
          {"IsInf", 10, 1, translate_is_inf},
          {"IsNaN", 9, 1, translate_is_nan},
          {"Mean", 1, variadic, translate_mean},
          {"Mod", 10, 2, translate_mod},
          {"Reciprocal", 1, 1, translate_reciprocal},
          {"Sign", 9, 1, translate_sign},
          {"Xor", 1, 2, translate_xor}};
}

}  // namespace kiln::importer
