#include "tools/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

/// `formula` takes and gives f32.
OnnxOp activation(std::string_view name, std::int64_t since, ValueId (*formula)(Translation&, ValueId)) {
  return {name, since, 1, [formula](Translation& t) -> Values {
            return {t.cast(formula(t, t.widen(t.input(0))), t.dtype(t.input(0)))};
          }};
}

ValueId with_scalar(Translation& t, const char* type, ValueId x, double number) {
  return t.apply(type, {x, t.scalar_like(x, number)});
}

ValueId where_negative(Translation& t, ValueId x, ValueId replacement) {
  return t.apply("where", {with_scalar(t, "less", x, 0), replacement, x});
}

/// `formula`, but near 0, where that cancels, the series with these coefficients of x, x^2 and so on.
ValueId with_series(Translation& t, ValueId x, ValueId formula, const std::vector<double>& coefficients) {
  ValueId series = with_scalar(t, "mul", x, coefficients.back());
  for (auto next = coefficients.rbegin() + 1; next != coefficients.rend(); ++next)
    series = t.apply("mul", {x, with_scalar(t, "add", series, *next)});
  return t.apply("where", {with_scalar(t, "less", t.apply("abs", {x}), 1.0 / 16), series, formula});
}

ValueId exp_minus_one(Translation& t, ValueId x) {
  return with_series(t, x, with_scalar(t, "sub", t.apply("exp", {x}), 1), {1, 1.0 / 2, 1.0 / 6, 1.0 / 24});
}

ValueId log_one_plus(Translation& t, ValueId x) {
  return with_series(t, x, t.apply("log", {with_scalar(t, "add", x, 1)}),
                     {1, -1.0 / 2, 1.0 / 3, -1.0 / 4, 1.0 / 5});
}

ValueId exponential_unit(Translation& t, ValueId x, ValueId exponent, double alpha) {
  return where_negative(t, x, with_scalar(t, "mul", exp_minus_one(t, exponent), alpha));
}

ValueId hard_step(Translation& t, ValueId x, double alpha, double beta) {
  return t.apply(OpSpec("clip").with("min", 0).with("max", 1),
                 {with_scalar(t, "add", with_scalar(t, "mul", x, alpha), beta)});
}

ValueId celu(Translation& t, ValueId x) {
  const double alpha = t.real("alpha", 1);
  return exponential_unit(t, x, with_scalar(t, "div", x, alpha), alpha);
}

ValueId elu(Translation& t, ValueId x) {
  return exponential_unit(t, x, x, t.real("alpha", 1));
}

ValueId selu(Translation& t, ValueId x) {
  return with_scalar(t, "mul", exponential_unit(t, x, x, t.real("alpha", 1.67326319217681884765625)),
                     t.real("gamma", 1.05070102214813232421875));
}

ValueId hard_sigmoid(Translation& t, ValueId x) {
  return hard_step(t, x, t.real("alpha", 0.2), t.real("beta", 0.5));
}

ValueId hard_swish(Translation& t, ValueId x) {
  return t.apply("mul", {x, hard_step(t, x, 1.0 / 6, 0.5)});
}

ValueId leaky_relu(Translation& t, ValueId x) {
  return where_negative(t, x, with_scalar(t, "mul", x, t.real("alpha", 0.01)));
}

/// As relu(x) + log(1 + exp(-|x|)), which cannot overflow.
ValueId softplus(Translation& t, ValueId x) {
  const ValueId tail = t.apply("exp", {t.apply("neg", {t.apply("abs", {x})})});
  return t.apply("add", {t.apply("relu", {x}), log_one_plus(t, tail)});
}

ValueId mish(Translation& t, ValueId x) {
  return t.apply("mul", {x, t.apply("tanh", {softplus(t, x)})});
}

ValueId softsign(Translation& t, ValueId x) {
  return t.apply("div", {x, with_scalar(t, "add", t.apply("abs", {x}), 1)});
}

ValueId swish(Translation& t, ValueId x) {
  return t.apply("mul", {x, t.apply("sigmoid", {with_scalar(t, "mul", x, t.real("alpha", 1))})});
}

ValueId thresholded_relu(Translation& t, ValueId x) {
  return t.apply("where", {with_scalar(t, "greater", x, t.real("alpha", 1)), x, t.scalar_like(x, 0)});
}

Values translate_gelu(Translation& t) {
  return {
      t.apply(OpSpec("gelu").with("approximate", t.choice("approximate", {"none", "tanh"})), {t.input(0)})};
}

Values translate_prelu(Translation& t) {
  return {where_negative(t, t.input(0), t.apply("mul", {t.input(0), t.input(1)}))};
}

Values translate_dropout(Translation& t) {
  t.skip("ratio");
  t.skip("seed");
  if (t.has_input(2) && to_integer(t.baked_scalar(2)) != 0) leave_out("training_mode is not supported");
  const ValueId x = t.input(0);
  if (!t.wants_output(1)) return {x};
  return {x, t.filled(t.opset() < 10 ? t.dtype(x) : DType::boolean, t.dims(x), 1.0)};
}

}  // namespace

std::vector<OnnxOp> activation_ops() {
  return {activation("Celu", 12, celu),
          activation("Elu", 1, elu),
          activation("HardSigmoid", 1, hard_sigmoid),
          activation("HardSwish", 14, hard_swish),
          activation("LeakyRelu", 1, leaky_relu),
          activation("Mish", 18, mish),
          activation("Selu", 6, selu),
          activation("Softplus", 1, softplus),
          activation("Softsign", 1, softsign),
          activation("Swish", 24, swish),
          activation("ThresholdedRelu", 10, thresholded_relu),
          {"Dropout", 7, 3, translate_dropout},
          {"Gelu", 20, 1, translate_gelu},
          {"PRelu", 7, 2, translate_prelu}};
}

}  // namespace kiln::importer
