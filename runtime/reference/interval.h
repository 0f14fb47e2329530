// The values that a correct float computation may give. Errors are carried from op to op as bounds,
// so a long graph needs no guessed tolerance, and a comparison is open only at a near tie.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

namespace kiln::reference {

inline constexpr double ulp = 0x1p-23;  ///< Of an f32, relative to its value, at most.
inline constexpr double smallest_normal = std::numeric_limits<float>::min();
inline constexpr double largest_f32 = std::numeric_limits<float>::max();
inline constexpr double unbounded = std::numeric_limits<double>::infinity();

/// Both ends are NaN if the value must be. The whole line stands for anything, NaN included.
struct Interval {
  double low = 0;
  double high = 0;

  bool is_nan() const { return std::isnan(low); }
  bool is_anything() const { return low == -unbounded && high == unbounded; }
  bool is_point() const { return low == high || is_nan(); }
  bool is_finite() const { return std::isfinite(low) && std::isfinite(high); }
  bool holds(double value) const { return low <= value && value <= high; }
  double magnitude() const { return std::max(std::fabs(low), std::fabs(high)); }
  double middle() const { return (low + high) / 2; }
  double radius() const { return (high - low) / 2; }
};

inline constexpr Interval anything{-unbounded, unbounded};
inline constexpr Interval only_nan{std::numeric_limits<double>::quiet_NaN(),
                                   std::numeric_limits<double>::quiet_NaN()};

inline Interval between(double a, double b) {
  if (std::isunordered(a, b)) return std::isnan(a) && std::isnan(b) ? only_nan : anything;
  return {std::min(a, b), std::max(a, b)};
}

inline Interval hull(Interval a, Interval b) {
  if (a.is_nan() || b.is_nan()) return a.is_nan() && b.is_nan() ? only_nan : anything;
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

inline Interval widened(Interval x, double ulps, double absolute = 0) {
  const auto slack = [&](double end) { return std::isinf(end) ? 0 : std::fabs(end) * ulps * ulp + absolute; };
  return {x.low - slack(x.low), x.high + slack(x.high)};
}

/// For a function that only rises or only falls.
template <typename Function>
Interval through(Interval x, Function function) {
  if (x.is_anything()) return anything;
  const double first = function(x.low);
  return x.is_point() ? Interval{first, first} : between(first, function(x.high));
}

/// For a function that only rises or only falls in each argument.
template <typename Function>
Interval through(Interval x, Interval y, Function function) {
  if (x.is_anything() || y.is_anything()) return anything;
  const auto at = [&](double second) {
    return through(x, [&](double first) { return function(first, second); });
  };
  return y.is_point() ? at(y.low) : hull(at(y.low), at(y.high));
}

inline Interval operator+(Interval x, Interval y) {
  return x.is_anything() || y.is_anything() ? anything : between(x.low + y.low, x.high + y.high);
}

inline Interval operator-(Interval x) {
  return {-x.high, -x.low};
}

inline Interval operator*(Interval x, Interval y) {
  return through(x, y, [](double a, double b) { return a * b; });
}

inline Interval operator/(Interval x, Interval y) {
  return y.holds(0) && !y.is_point() ? anything : through(x, y, [](double a, double b) { return a / b; });
}

/// NaN wins.
inline Interval greatest(Interval x, Interval y) {
  if (x.is_nan() || y.is_nan()) return only_nan;
  if (x.is_anything() || y.is_anything()) return anything;
  return {std::max(x.low, y.low), std::max(x.high, y.high)};
}

inline Interval least(Interval x, Interval y) {
  return -greatest(-x, -y);
}

}  // namespace kiln::reference
