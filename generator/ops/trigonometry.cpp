// The circular and hyperbolic functions. Only sine and cosine are the back ends' own.
#include <numbers>

#include "generator/ops/real.h"

namespace kiln {
namespace {

using std::numbers::pi;

Real root_of(Real x) {
  return x.through("root", ir::Op::sqrt);
}

/// An odd function's value, from that of the magnitude of x.
Real with_sign_of(Real x, Real magnitude) {
  flow::Builder& flow = *x.flow;
  const flow::ValueId sign =
      flow.apply("sign", ir::Op::bit_and,
                 {flow.bit_cast("bits", DType::u32, x.id), flow.constant("top_bit", DType::u32, 1U << 31U)});
  const flow::ValueId bits =
      flow.apply("signed", ir::Op::bit_or, {flow.bit_cast("bits", DType::u32, magnitude.id), sign});
  return {&flow, flow.bit_cast("signed", DType::f32, bits)};
}

/// `x + c x^3 / 3 + c^2 x^5 / 5` and so on, for a small x. That is atan for c = -1, and atanh for 1.
Real odd_series(Real x, double c) {
  const Real square = x * x * c;
  Real sum = square * (1.0 / 17);
  for (int power = 15; power > 1; power -= 2) sum = (sum + 1.0 / power) * square;
  return x + x * sum;
}

/// The angle of a point in the first quadrant, which is not the origin.
Real angle_of(Real y, Real x) {
  const Real low = y.with("low", ir::Op::min, x);
  const Real high = y.with("high", ir::Op::max, x);
  const Real steep = high * (std::numbers::sqrt2 - 1);
  // From the diagonal, the slope is small again.
  const Real slope = if_less(steep, low, low - high, low) / if_less(steep, low, low + high, high);
  const Real angle = odd_series(slope, -1) + if_less(steep, low, x.number(pi / 4), x.number(0));
  return if_less(x, y, x.number(pi / 2) - angle, angle);
}

/// `log(1 + x)` for an x of 0 or more.
Real log_of_more(Real x) {
  return if_less(x, x.number(1), odd_series(x / (x + 2), 1) * 2, (x + 1).through("log", ir::Op::log));
}

/// The other side of a right triangle with a hypotenuse of 1.
Real other_side(Real size) {
  return root_of((size.number(1) - size) * (size + 1));
}

Real hyperbolic_cosine(Real x) {
  // The exponential itself would overflow before the result does.
  const Real root = (x.abs() * 0.5).through("exp", ir::Op::exp);
  const Real half = root * 0.5 * root;
  return half + x.number(0.25) / half;
}

/// `near`, but where squaring x might overflow, the logarithm of 2x.
Real or_asymptote(Real x, Real near) {
  return if_less(x.number(0x1p20), x, x.through("log", ir::Op::log) + std::numbers::ln2, near);
}

}  // namespace

OpList trigonometric_ops() {
  const auto function = [](std::string_view name, std::string_view doc, Real (*formula)(OpContext&, Real)) {
    return real_formula(name, doc, {}, formula);
  };
  return {
      function("sin", "The sine of x, in radians.",
               [](OpContext&, Real x) { return x.through("sin", ir::Op::sin); }),
      function("cos", "The cosine.", [](OpContext&, Real x) { return x.through("cos", ir::Op::cos); }),
      function(
          "tan", "The tangent.",
          [](OpContext&, Real x) { return x.through("sin", ir::Op::sin) / x.through("cos", ir::Op::cos); }),
      function("asin", "The inverse of `sin`, from -π/2 to π/2.",
               [](OpContext&, Real x) { return with_sign_of(x, angle_of(x.abs(), other_side(x.abs()))); }),
      function("acos", "The inverse of `cos`, from 0 to π.",
               [](OpContext&, Real x) {
                 const Real angle = angle_of(other_side(x.abs()), x.abs());
                 return if_less(x, x.number(0), x.number(pi) - angle, angle);
               }),
      function(
          "atan", "The inverse of `tan`, from -π/2 to π/2.",
          [](OpContext&, Real x) { return with_sign_of(x, angle_of(x.abs().at_most(0x1p60), x.number(1))); }),
      function("sinh", "The hyperbolic sine.",
               [](OpContext&, Real x) { return x.through("tanh", ir::Op::tanh) * hyperbolic_cosine(x); }),
      function("cosh", "The hyperbolic cosine.", [](OpContext&, Real x) { return hyperbolic_cosine(x); }),
      function("asinh", "The inverse of `sinh`.",
               [](OpContext&, Real x) {
                 const Real size = x.abs();
                 const Real square = size * size;
                 return with_sign_of(
                     x, or_asymptote(size, log_of_more(size + square / (root_of(square + 1) + 1))));
               }),
      function("acosh", "The inverse of `cosh`, from 0 up.",
               [](OpContext&, Real x) {
                 const Real excess = x + -1;
                 return or_asymptote(x, log_of_more(excess + root_of(excess) * root_of(x + 1)));
               }),
      function("atanh", "The inverse of `tanh`.", [](OpContext&, Real x) {
        const Real size = x.abs();
        const Real inside = log_of_more(size * 2 / (x.number(1) - size)) * 0.5;
        return if_less(x.number(1), size, x.number(std::numeric_limits<double>::quiet_NaN()),
                       with_sign_of(x, inside));
      })};
}

}  // namespace kiln
