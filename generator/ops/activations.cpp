// Activations that are formulas of a few scalar functions, in f32.
#include "generator/ops/real.h"

namespace kiln {
namespace {

Real where_negative(Real x, Real replacement) {
  return if_less(x, x.number(0), replacement, x);
}

/// `formula`, but near 0, where that cancels, the series with these coefficients of x, x^2 and so on.
Real with_series(Real x, Real formula, const std::vector<double>& coefficients) {
  Real series = x * coefficients.back();
  for (auto next = coefficients.rbegin() + 1; next != coefficients.rend(); ++next)
    series = (series + *next) * x;
  const Real magnitude = x.abs();
  return if_less(magnitude, x.number(1.0 / 16), series, formula);
}

Real exp_minus_one(Real x) {
  return with_series(x, x.through("exp", ir::Op::exp) + -1, {1, 1.0 / 2, 1.0 / 6, 1.0 / 24});
}

Real log_one_plus(Real x) {
  return with_series(x, (x + 1).through("log", ir::Op::log), {1, -1.0 / 2, 1.0 / 3, -1.0 / 4, 1.0 / 5});
}

Real hard_step(Real x, double alpha, double beta) {
  return (x * alpha + beta).at_least(0).at_most(1);
}

/// As relu(x) + log(1 + exp(-|x|)), which cannot overflow.
Real softplus_of(Real x) {
  const Real tail = log_one_plus(x.abs().through("negated", ir::Op::neg).through("exp", ir::Op::exp));
  return x.at_least(0) + tail;
}

}  // namespace

OpList activation_ops() {
  const auto alpha = [](double fallback, std::string_view doc) {
    return attribute::real("alpha", fallback, doc);
  };
  const std::string_view depth = "How far below 0 the result levels off.";
  return {
      real_formula("celu", "x, or `alpha * (exp(x / alpha) - 1)` where it is negative.", {alpha(1, depth)},
                   [](OpContext& op, Real x) {
                     const float scale = op.number("alpha");
                     return where_negative(x, exp_minus_one(x / x.number(scale)) * scale);
                   }),
      real_formula(
          "elu", "x, or `alpha * (exp(x) - 1)` where it is negative.", {alpha(1, depth)},
          [](OpContext& op, Real x) { return where_negative(x, exp_minus_one(x) * op.number("alpha")); }),
      real_formula("selu", "`gamma * elu(x)`.",
                   {alpha(1.6732632, "That of `elu`."), attribute::real("gamma", 1.050701, "The factor.")},
                   [](OpContext& op, Real x) {
                     return where_negative(x, exp_minus_one(x) * op.number("alpha")) * op.number("gamma");
                   }),
      real_formula("hard_sigmoid", "`alpha * x + beta`, held between 0 and 1.",
                   {alpha(0.2, "The slope."), attribute::real("beta", 0.5, "The result at 0.")},
                   [](OpContext& op, Real x) { return hard_step(x, op.number("alpha"), op.number("beta")); }),
      real_formula("hard_swish", "x times `x / 6 + 0.5`, where that is held between 0 and 1.", {},
                   [](OpContext&, Real x) { return x * hard_step(x, 1.0 / 6, 0.5); }),
      real_formula("leaky_relu", "x, or `alpha * x` where it is negative.",
                   {alpha(0.01, "The slope below 0.")},
                   [](OpContext& op, Real x) { return where_negative(x, x * op.number("alpha")); }),
      real_formula("mish", "`x * tanh(softplus(x))`.", {},
                   [](OpContext&, Real x) { return x * softplus_of(x).through("gate", ir::Op::tanh); }),
      real_formula("softplus", "`log(1 + exp(x))`.", {}, [](OpContext&, Real x) { return softplus_of(x); }),
      real_formula("softsign", "`x / (1 + abs(x))`.", {},
                   [](OpContext&, Real x) { return x / (x.abs() + 1); }),
      real_formula("swish", "`x * sigmoid(alpha * x)`. With the default, it is SiLU.",
                   {alpha(1, "The gate's slope.")},
                   [](OpContext& op, Real x) {
                     return x * (x * op.number("alpha")).through("gate", ir::Op::sigmoid);
                   }),
      real_formula("thresholded_relu", "x where it is above alpha, and else 0.", {alpha(1, "The threshold.")},
                   [](OpContext& op, Real x) {
                     const Real threshold = x.number(op.number("alpha"));
                     return if_less(threshold, x, x, x.number(0));
                   })};
}

}  // namespace kiln
