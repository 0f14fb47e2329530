// Division and powers of integers, for which there are no vector instructions.
#pragma once

#include "runtime/cpu/simd/lanes.h"

namespace kiln::cpu {

template <typename Isa, typename Lane>
class VectorIntegers {
 public:
  using L = Lanes<Isa>;
  using Raw = typename L::Raw;
  using Word = Unsigned<sizeof(Lane)>;

  /// Divides by multiplying with a rounded reciprocal, after Granlund and Montgomery. It is exact.
  struct Divisor {
    Divisor() = default;
    explicit Divisor(Lane given) : value(given) {
      const auto size = static_cast<Word>(given > 0 || !std::is_signed_v<Lane> ? given : 0 - Word(given));
      if (size == 0) return;
      shift = size == 1 ? 0 : 64 - __builtin_clzll(size - 1);
      std::uint64_t rest = (shift == 64 ? 0 : std::uint64_t{1} << shift) - size;
      if constexpr (bits < 64) factor = (rest << bits) / size;
      for (int bit = 0; bits == 64 && bit < bits; ++bit) {
        const bool fits = rest >= size - rest;
        rest = 2 * rest - (fits ? size : 0);
        factor = 2 * factor + (fits ? 1 : 0);
      }
      ++factor;
    }

    Lane value = 0;
    std::uint64_t factor = 0;
    int shift = 0;
  };

  KILN_INLINE static Raw divide(Raw dividend, const Divisor& divisor) {
    const auto size = Words(abs(dividend));
    const auto factor = static_cast<Word>(divisor.factor);
    Raw quotient;
    if constexpr (bits == 8) {
      quotient = in_wider_lanes(Raw(size), Raw{}, [&](Wide part, Wide /*unused*/) KILN_INLINE {
        return ((part * L::splat(WideWord{factor}) >> bits) + part) >> divisor.shift;
      });
    } else {
      const Words high = high_product(size, L::splat(factor));
      // Without a sign to spare, the sum may overflow unless it is halved first.
      const int first = divisor.shift > 0 ? 1 : 0;
      quotient = Raw(std::is_signed_v<Lane> ? (high + size) >> divisor.shift
                                            : (high + ((size - high) >> first)) >> (divisor.shift - first));
    }
    const auto repeated = Raw(L::splat(divisor.value));
    return negated(quotient, is_negative(dividend) ^ is_negative(repeated)) & Raw(Words(repeated) != 0);
  }

  /// Truncates, and gives 0 for a divisor of 0.
  [[gnu::noinline]] static Raw divide(Raw dividend, Raw divisor) {
    const auto is_zero = Raw(Words(divisor) == 0);
    const Raw quotient = unsigned_quotient(abs(dividend), abs(divisor) | is_zero);
    return negated(quotient, is_negative(dividend ^ divisor)) & ~is_zero;
  }

  /// No divisor may be 0.
  KILN_INLINE static Raw unsigned_quotient(Raw dividend, Raw divisor) {
    if constexpr (bits == 64) {
      return Raw(Words(dividend) / Words(divisor));
    } else {
      return in_wider_lanes(dividend, divisor, [](Wide a, Wide b) KILN_INLINE {
        if constexpr (bits < 32) {
          return Wide(VectorIntegers<Isa, WideWord>::unsigned_quotient(Raw(a), Raw(b)));
        } else {
          // Doubles next to this are 1 apart. The halves make rounding to the nearest round down.
          constexpr double whole = 0x1.8p52;
          using Doubles = typename L::template Of<double>;
          const auto mark = Wide(L::splat(whole));
          return Wide((Doubles(a | mark) - whole + 0.5) / (Doubles(b | mark) - whole) - 0.5 + whole) ^ mark;
        }
      });
    }
  }

  KILN_INLINE static Raw abs(Raw value) { return negated(value, is_negative(value)); }

  /// To a negative power, only 1 and -1 give more than 0.
  KILN_INLINE static Raw power(Raw base, Raw exponent) {
    const Raw is_inverse = is_negative(exponent);
    auto left = Words(exponent) & (~Words(is_inverse) | 1);
    auto square = Words(base);
    Words result = (left & 1) == 0 ? L::splat(Word{1}) : square;
    while (Isa::any(Raw((left >>= 1) != 0))) {
      square *= square;
      result = (left & 1) == 0 ? result : result * square;
    }
    return Raw(result) & ~(is_inverse & Raw(Words(abs(base)) != 1));
  }

 private:
  static constexpr int bits = 8 * sizeof(Lane);
  using Words = typename L::template Of<Word>;
  using WideWord = Unsigned<2 * sizeof(Lane)>;
  using Wide = typename L::template Of<WideWord>;

  KILN_INLINE static Raw is_negative(Raw value) {
    if constexpr (std::is_signed_v<Lane>) return Raw(typename L::template Of<Lane>(value) < 0);
    return Raw{};
  }
  KILN_INLINE static Raw negated(Raw value, Raw where) { return Raw(Words(value ^ where) - Words(where)); }

  /// Computes on the even lanes and on the odd ones, each in lanes of twice the size.
  template <typename Compute>
  KILN_INLINE static Raw in_wider_lanes(Raw a, Raw b, const Compute& compute) {
    constexpr WideWord low = Word(~Word{0});
    return Raw(compute(Wide(a) & low, Wide(b) & low) | compute(Wide(a) >> bits, Wide(b) >> bits) << bits);
  }

  /// The upper half of each product, where all lanes of `b` are equal.
  KILN_INLINE static Words high_product(Words a, Words b) {
    using Longs = typename L::template Of<std::uint64_t>;
    const auto times = [](Longs left, Longs right)
                           KILN_INLINE { return Isa::multiply_low_words(left, right); };
    if constexpr (bits == 16) {
      return Isa::multiply_high(a, b);
    } else if constexpr (bits == 32) {
      return Words(times(Longs(a), Longs(b)) >> 32 | (times(Longs(a) >> 32, Longs(b)) & 0xFFFFFFFF00000000));
    } else {
      const Words middle = times(a >> 32, b) + (times(a, b) >> 32);
      const Words carried = times(a, b >> 32) + (middle & 0xFFFFFFFF);
      return times(a >> 32, b >> 32) + (middle >> 32) + (carried >> 32);
    }
  }
};

}  // namespace kiln::cpu
