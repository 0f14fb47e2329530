#include "generator/base/fraction.h"

#include <cmath>
#include <numeric>

namespace kiln {

Fraction intended_fraction(float value) {
  const auto nearest = [value](std::int64_t denominator) {
    return std::llrint(double{value} * static_cast<double>(denominator));
  };
  for (std::int64_t denominator = 1; denominator <= 1 << 16; ++denominator) {
    const std::int64_t numerator = nearest(denominator);
    if (static_cast<float>(static_cast<double>(numerator) / static_cast<double>(denominator)) == value)
      return {numerator, denominator};
  }
  constexpr std::int64_t finest = 1 << 30;
  const std::int64_t shared = std::gcd(nearest(finest), finest);
  return {nearest(finest) / shared, finest / shared};
}

}  // namespace kiln
