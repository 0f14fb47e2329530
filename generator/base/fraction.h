#pragma once

#include <cstdint>

namespace kiln {

struct Fraction {
  std::int64_t numerator;
  std::int64_t denominator;
};

/// The fraction that an f32 was likely meant to be, such as 7/10 for 0.7F: the one with the least denominator
/// that rounds to it. If that is over 65,536, the nearest multiple of 2^-30. The value's size is at most
/// 2^20.
Fraction intended_fraction(float value);

}  // namespace kiln
