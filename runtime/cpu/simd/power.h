// Powers of f32. The error before the last rounding is below a quarter of the last place, so a result that
// f32 can hold comes out exactly.
#pragma once

#include "runtime/cpu/simd/math.h"

namespace kiln::cpu {

template <typename Isa>
class VectorPower {
 public:
  using L = Lanes<Isa>;
  using Floats = typename L::Floats;

  template <int n>
  KILN_INLINE static void pow(Floats (&x)[n], const Floats (&y)[n], bool has_one_exponent) {
    if (has_one_exponent && try_simple(x, y[0][0])) return;
    Floats results[n];
    Ints is_accurate[n];
    of_magnitudes(results, is_accurate, x, y);
    auto is_ordinary = ~Ints{};
    KILN_EACH(i, n) is_ordinary &= is_accurate[i] & (x[i] > 0.0F);
    if (!has_one_exponent) {
      // The simple exponents end in 22 zero bits.
      KILN_EACH(i, n) is_ordinary &= Words(y[i]) << 10U != 0;
    }
    if (Isa::any(Raw(~is_ordinary))) {
      KILN_EACH(i, n) results[i] = corrected(results[i], is_accurate[i], x[i], y[i]);
    }
    KILN_EACH(i, n) x[i] = results[i];
  }

 private:
  using Math = VectorMath<Isa>;
  using Raw = typename L::Raw;
  using Ints = typename L::template Of<std::int32_t>;
  using Words = typename L::template Of<std::uint32_t>;

  /// Raises to the power if a few instructions can, and returns whether it did.
  template <int n>
  KILN_INLINE static bool try_simple(Floats (&x)[n], float exponent) {
    if (exponent == 2) {
      KILN_EACH(i, n) x[i] *= x[i];
    } else if (exponent == 3) {
      KILN_EACH(i, n) {
        const auto wide = __builtin_convertvector(x[i], Vector<double, 2 * L::width>);
        x[i] = __builtin_convertvector(wide * wide * wide, Floats);
      }
    } else if (exponent == 0.5F) {
      KILN_EACH(i, n) x[i] = x[i] == -Math::infinity ? -x[i] : Isa::sqrt(x[i] + 0.0F);
    } else if (exponent == -1) {
      KILN_EACH(i, n) x[i] = 1.0F / x[i];
    } else {
      return false;
    }
    return true;
  }

  /// log2 |x| as the sum of two parts, to within 2^-31, for a normal x.
  template <int n>
  KILN_INLINE static void log2_in_parts(Floats (&high)[n], Floats (&low)[n], const Floats (&x)[n]) {
    // About the reciprocal of 1 + j / 8, in so few bits that `r` is exact; and minus its logarithm.
    static constexpr float reciprocals[8] = {1,        0.875F, 0.8125F, 0.71875F,
                                             0.65625F, 0.625F, 0.5625F, 0.53125F};
    static constexpr float logs[2][8] = {
        {0, 0.19265747F, 0.29956055F, 0.47644043F, 0.60769653F, 0.67807007F, 0.8300781F, 0.9125366F},
        {0, -1.2392761e-05F, -2.650161e-07F, -2.3857444e-06F, -1.3955982e-05F, 1.8367533e-06F,
         -3.1264424e-06F, 5.376559e-07F}};
    const Floats log2_e = Math::all(1.442695F);
    Floats r[n];
    Floats series[n];
    KILN_EACH(i, n) {
      const auto bits = Words(L::abs(x[i]));
      const Ints j = Ints(bits + ((1U << 19U) - (127U << 23U))) >> 20;
      const Ints exponent = j >> 3;
      r[i] = Isa::fma(Floats(bits - (Words(exponent) << 23U)), Isa::look_up(reciprocals, j), Math::all(-1));
      const Floats base = __builtin_convertvector(exponent, Floats) + Isa::look_up(logs[0], j);
      high[i] = Isa::fma(r[i], log2_e, base);
      low[i] = Isa::fma(r[i], log2_e, base - high[i]) + Isa::look_up(logs[1], j);
    }
    Math::polynomial(series, r, -0.2450624F, 0.28997042F, -0.3606544F, 0.48089604F, -0.72134754F,
                     1.925963e-08F);
    KILN_EACH(i, n) low[i] = Isa::fma(series[i], r[i], low[i]);
  }

  /// 2^(y log2 |x|), which `is_accurate` if y is moderate, and x and the result are normal. It never is
  /// without fused multiply-adds.
  template <int n>
  KILN_INLINE static void of_magnitudes(Floats (&results)[n], Ints (&is_accurate)[n], const Floats (&x)[n],
                                        const Floats (&y)[n]) {
    if constexpr (!Isa::has_fma) {
      KILN_EACH(i, n) results[i] = Floats(is_accurate[i] = Ints{});
    } else {
      // 2^(j / 8), in two parts.
      static constexpr float powers[2][8] = {
          {1, 1.0905077F, 1.1892071F, 1.2968396F, 1.4142135F, 1.5422108F, 1.6817929F, 1.8340081F},
          {0, -1.307754e-08F, 3.7976353e-08F, -4.0189995e-08F, 2.4203235e-08F, 8.070905e-09F, -2.4755327e-08F,
           -1.1239278e-08F}};
      // Adding this leaves a number's nearest count of eighths in the low bits.
      constexpr float rounder = Math::rounder / 8;
      Floats high[n];
      Floats low[n];
      Floats eighths[n];
      Floats rest[n];
      log2_in_parts(high, low, x);
      KILN_EACH(i, n) {
        eighths[i] = Isa::fma(y[i], high[i] + low[i], Math::all(rounder));
        const Floats nearest = rounder - eighths[i];
        rest[i] = Isa::fma(y[i], low[i], Isa::fma(y[i], high[i], nearest));
        is_accurate[i] = (L::abs(high[i]) < 125.0F) & (L::abs(nearest) < 125.0F) & (L::abs(y[i]) <= 16.0F);
      }
      Math::polynomial(results, rest, 0.009619095F, 0.055510637F, 0.2402265F, 0.6931472F);
      KILN_EACH(i, n) {
        const Floats power = Isa::look_up(powers[0], Ints(eighths[i]));
        const Floats more = Isa::fma(results[i], power * rest[i], Isa::look_up(powers[1], Ints(eighths[i])));
        results[i] = Floats(Words(power + more) + (Words(eighths[i]) >> 3U << 23U));
      }
    }
  }

  /// Takes care of signs, zeros and the simple exponents, and leaves what is rarer to the C library.
  [[gnu::noinline]] static Floats corrected(Floats power, Ints is_done, Floats x, Floats y) {
    const Ints vanishes = (x == 0.0F) & (y > 0.0F);
    const Ints is_whole = Isa::floor(y) == y;
    const Ints is_odd = is_whole & (Isa::floor(y * 0.5F) != y * 0.5F);
    power = Floats(Ints(L::with_sign(Floats(Ints(power) & ~vanishes), Floats(Ints(x) & is_odd))) |
                   ((x < 0.0F) & ~is_whole));
    is_done |= vanishes;
    static constexpr float simple_exponents[] = {2, 3, 0.5F, -1};
    KILN_EACH(i, 4) {
      Floats simple[1] = {x};
      const Ints is_simple = y == simple_exponents[i];
      if (Isa::any(Raw(is_simple)) && try_simple(simple, simple_exponents[i]))
        power = is_simple ? simple[0] : power;
      is_done |= is_simple;
    }
    if (!Isa::any(Raw(~is_done))) return power;
    for (std::size_t lane = 0; lane < L::width / 4; ++lane) {
      if (is_done[lane] == 0) power[lane] = __builtin_powf(x[lane], y[lane]);
    }
    return power;
  }
};

}  // namespace kiln::cpu
