// Activations that are formulas of a few scalar functions, in f32.
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

/// A value of the flow, with operators so that a formula reads as it is written.
struct Real {
  flow::Builder* flow;
  flow::ValueId id;

  Real number(double value) const { return {flow, flow->number(DType::f32, value)}; }
  Real with(std::string_view name, ir::Op op, Real other) const {
    return {flow, flow->apply(name, op, {id, other.id})};
  }
  Real through(std::string_view name, ir::Op op) const { return {flow, flow->apply(name, op, {id})}; }

  Real operator+(Real other) const { return with("sum", ir::Op::add, other); }
  Real operator*(Real other) const { return with("product", ir::Op::mul, other); }
  Real operator/(Real other) const { return with("quotient", ir::Op::div, other); }
  Real operator+(double other) const { return *this + number(other); }
  Real operator*(double other) const { return *this * number(other); }
  Real abs() const { return through("abs", ir::Op::abs); }
  Real at_least(double low) const { return with("raised", ir::Op::max, number(low)); }
  Real at_most(double high) const { return with("lowered", ir::Op::min, number(high)); }
};

Real if_less(Real left, Real right, Real then, Real otherwise) {
  const Real is_less = left.with("is_less", ir::Op::less, right);
  return {left.flow, left.flow->apply("chosen", ir::Op::select, {is_less.id, then.id, otherwise.id})};
}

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

OpDefinition activation(std::string_view name, std::string_view doc, std::vector<Attribute> attributes,
                        Real (*formula)(OpContext&, Real)) {
  return {name, doc, OpFamily::elementwise, {{"x"}}, std::move(attributes), [formula](OpContext& op) {
            const Real x{&op.flow(), op.real(0)};
            const DType dtype = op.set_moved_output(op.inputs()[0].dims).dtype;
            op.add_result(op.flow().narrow(formula(op, x).id, dtype));
          }};
}

}  // namespace

OpList activation_ops() {
  const auto alpha = [](double fallback, std::string_view doc) {
    return attribute::real("alpha", fallback, doc);
  };
  const std::string_view depth = "How far below 0 the result levels off.";
  return {
      activation("celu", "x, or `alpha * (exp(x / alpha) - 1)` where it is negative.", {alpha(1, depth)},
                 [](OpContext& op, Real x) {
                   const float scale = op.number("alpha");
                   return where_negative(x, exp_minus_one(x / x.number(scale)) * scale);
                 }),
      activation(
          "elu", "x, or `alpha * (exp(x) - 1)` where it is negative.", {alpha(1, depth)},
          [](OpContext& op, Real x) { return where_negative(x, exp_minus_one(x) * op.number("alpha")); }),
      activation("selu", "`gamma * elu(x)`.",
                 {alpha(1.6732632, "That of `elu`."), attribute::real("gamma", 1.050701, "The factor.")},
                 [](OpContext& op, Real x) {
                   return where_negative(x, exp_minus_one(x) * op.number("alpha")) * op.number("gamma");
                 }),
      activation("hard_sigmoid", "`alpha * x + beta`, held between 0 and 1.",
                 {alpha(0.2, "The slope."), attribute::real("beta", 0.5, "The result at 0.")},
                 [](OpContext& op, Real x) { return hard_step(x, op.number("alpha"), op.number("beta")); }),
      activation("hard_swish", "x times `x / 6 + 0.5`, where that is held between 0 and 1.", {},
                 [](OpContext&, Real x) { return x * hard_step(x, 1.0 / 6, 0.5); }),
      activation("leaky_relu", "x, or `alpha * x` where it is negative.", {alpha(0.01, "The slope below 0.")},
                 [](OpContext& op, Real x) { return where_negative(x, x * op.number("alpha")); }),
      activation("mish", "`x * tanh(softplus(x))`.", {},
                 [](OpContext&, Real x) { return x * softplus_of(x).through("gate", ir::Op::tanh); }),
      activation("softplus", "`log(1 + exp(x))`.", {}, [](OpContext&, Real x) { return softplus_of(x); }),
      activation("softsign", "`x / (1 + abs(x))`.", {}, [](OpContext&, Real x) { return x / (x.abs() + 1); }),
      activation("swish", "`x * sigmoid(alpha * x)`. With the default, it is SiLU.",
                 {alpha(1, "The gate's slope.")},
                 [](OpContext& op, Real x) {
                   return x * (x * op.number("alpha")).through("gate", ir::Op::sigmoid);
                 }),
      activation("thresholded_relu", "x where it is above alpha, and else 0.", {alpha(1, "The threshold.")},
                 [](OpContext& op, Real x) {
                   const Real threshold = x.number(op.number("alpha"));
                   return if_less(threshold, x, x, x.number(0));
                 })};
}

}  // namespace kiln
