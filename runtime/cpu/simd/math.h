// Functions of f32, on several vectors at once. The polynomials are minimax fits, highest power first.
// docs/ops.md states their accuracy. A lane's result must not depend on the other lanes.
#pragma once

#include "runtime/cpu/simd/lanes.h"

namespace kiln::cpu {

template <typename Isa>
struct VectorMath {
  using L = Lanes<Isa>;
  using Floats = typename L::Floats;
  using Ints = typename L::template Of<std::int32_t>;
  using Words = typename L::template Of<std::uint32_t>;
  using Raw = typename L::Raw;

  /// Adding this leaves a small number's nearest integer in the low bits.
  static constexpr float rounder = 0x1.8p23F;
  /// The first has so few bits that its product with an exponent is exact.
  static constexpr float ln2_high = 0.693145752F;
  static constexpr float ln2_low = 1.42860677e-6F;
  static constexpr float infinity = __builtin_inff();

  KILN_INLINE static Floats all(float value) { return L::splat(value); }
  /// NaN stays.
  KILN_INLINE static Floats at_most(Floats x, float limit) { return all(limit) < x ? all(limit) : x; }
  KILN_INLINE static Floats power_of_two(Words exponent) { return Floats((exponent + 127U) << 23U); }

  template <int n, typename... Rest>
  KILN_INLINE static void polynomial(Floats (&sum)[n], const Floats (&x)[n], float first, Rest... rest) {
    KILN_EACH(i, n) sum[i] = all(first);
    (horner_step(sum, x, rest), ...);
  }
  template <int n>
  KILN_INLINE static void horner_step(Floats (&sum)[n], const Floats (&x)[n], float coefficient) {
    KILN_EACH(i, n) sum[i] = Isa::fma(sum[i], x[i], all(coefficient));
  }

  /// The cosine is the sine a quarter turn later.
  KILN_INLINE static Floats sine(Floats x, bool is_cosine) {
    const Floats whole = x * 0.636619747F + rounder;
    // The first part of a quarter turn has so few bits that its product with the count is exact.
    using Doubles = Vector<double, 2 * L::width>;
    const auto turns = __builtin_convertvector(whole - rounder, Doubles);
    const Floats rest = __builtin_convertvector(
        __builtin_convertvector(x, Doubles) - turns * 0x1.921fb544p0 - turns * 0x1.0b4611a626331p-34, Floats);
    const Floats square[1] = {rest * rest};
    Floats odd[1];
    Floats even[1];
    polynomial(odd, square, 1.0F / 362880, -1.0F / 5040, 1.0F / 120, -1.0F / 6);
    polynomial(even, square, -1.0F / 3628800, 1.0F / 40320, -1.0F / 720, 1.0F / 24, -0.5F, 1.0F);
    const Words quarter = Words(whole) + (is_cosine ? 1U : 0U);
    const Floats near_zero =
        L::with_sign(L::abs(Isa::fma(odd[0] * square[0], rest, rest)), x == 0 ? x : rest);
    auto result = Floats(Words((quarter & 1U) == 0 ? near_zero : even[0]) ^ (quarter >> 1U << 31U));
    const Ints is_far = Ints(L::abs(x)) > Ints(all(0x1p20F));
    if (Isa::any(Raw(is_far))) [[unlikely]] {
      for (std::size_t i = 0; i < L::width / sizeof(float); ++i) {
        if (is_far[i] != 0) result[i] = is_cosine ? __builtin_cosf(x[i]) : __builtin_sinf(x[i]);
      }
    }
    return result;
  }

  /// Splits x into k ln 2 + r. It leaves r in `x`, and k + `rounder` in `whole`.
  template <int n>
  KILN_INLINE static void split_by_ln2(Floats (&x)[n], Floats (&whole)[n]) {
    Floats k[n];
    KILN_EACH(i, n) whole[i] = Isa::fma(x[i], all(1.44269502F), all(rounder));
    KILN_EACH(i, n) k[i] = whole[i] - rounder;
    KILN_EACH(i, n) x[i] = Isa::fma(k[i], all(-ln2_high), x[i]);
    KILN_EACH(i, n) x[i] = Isa::fma(k[i], all(-ln2_low), x[i]);
  }

  template <int n>
  KILN_INLINE static void exp_in_parts(Floats (&x)[n], Floats (&fraction)[n], Floats (&whole)[n]) {
    split_by_ln2(x, whole);
    polynomial(fraction, x, 0.00828983728F, 0.04189853F, 0.166676477F, 0.499991447F, 0.999999702F, 1.0F);
  }

  /// For results that may overflow, be subnormal or be NaN. Others get the same bits as in `exp`.
  KILN_INLINE static Floats extreme_exp(Floats given) {
    const Ints vanishes = given < -104.0F;
    Floats x[1] = {Floats(Ints(at_most(given, 89.0F)) & ~vanishes)};
    Floats fraction[1];
    Floats whole[1];
    exp_in_parts(x, fraction, whole);
    const auto k = Ints(Words(whole[0]) - Words(all(rounder)));
    const Floats scaled = fraction[0] * power_of_two(Words(k >> 1)) * power_of_two(Words(k) - Words(k >> 1));
    return Floats(Ints(scaled) & ~vanishes);
  }

  template <int n>
  KILN_INLINE static void exp(Floats (&x)[n]) {
    auto largest = Raw(L::abs(x[0]));
    KILN_EACH(i, n) largest = i == 0 ? largest : L::template max<std::int32_t>(largest, Raw(L::abs(x[i])));
    if (Isa::any(Raw(Ints(largest) > Ints(all(87.0F))))) [[unlikely]] {
      KILN_EACH(i, n) x[i] = extreme_exp(x[i]);
      return;
    }
    Floats fraction[n];
    Floats whole[n];
    exp_in_parts(x, fraction, whole);
    KILN_EACH(i, n) x[i] = Floats(Words(fraction[i]) + (Words(whole[i]) << 23U));
  }

  template <int n>
  KILN_INLINE static void sigmoid(Floats (&x)[n]) {
    KILN_EACH(i, n) x[i] = -x[i];
    exp(x);
    KILN_EACH(i, n) x[i] = 1.0F / (x[i] + 1.0F);
  }

  /// t / (t + 2) for t = exp(2 |x|) - 1, which is found without cancelling.
  template <int n>
  KILN_INLINE static void tanh(Floats (&x)[n]) {
    Floats r[n];
    Floats whole[n];
    Floats t[n];
    KILN_EACH(i, n) r[i] = at_most(L::abs(x[i] + x[i]), 20.0F);
    split_by_ln2(r, whole);
    polynomial(t, r, 0.00138706958F, 0.00836627185F, 0.0416674353F, 0.166665465F, 0.49999997F);
    KILN_EACH(i, n) t[i] = Isa::fma(t[i], r[i] * r[i], r[i]);
    KILN_EACH(i, n)
    t[i] = Isa::fma(t[i], power_of_two(Words(whole[i])), power_of_two(Words(whole[i])) - 1.0F);
    KILN_EACH(i, n) x[i] = L::with_sign(t[i] / (t[i] + 2.0F), x[i]);
  }

  /// An odd polynomial near 0, and 1 - 2^polynomial further out.
  template <int n>
  KILN_INLINE static void erf(Floats (&x)[n]) {
    Floats size[n];
    Floats square[n];
    Floats near[n];
    Floats exponent[n];
    Floats whole[n];
    Floats rest[n];
    KILN_EACH(i, n) size[i] = at_most(L::abs(x[i]), 4.0F);
    polynomial(exponent, size, -0.00177592505F, 0.0222454108F, -0.130746454F, -0.939866781F, -1.61535728F,
               -0.00291550136F);
    KILN_EACH(i, n) square[i] = size[i] * size[i];
    polynomial(near, square, -0.000600414991F, 0.00499591883F, -0.0267686192F, 0.112818778F, -0.376125008F,
               0.128379151F);
    KILN_EACH(i, n) whole[i] = exponent[i] + rounder;
    KILN_EACH(i, n) exponent[i] -= whole[i] - rounder;
    polynomial(rest, exponent, 0.0013269406F, 0.00967129413F, 0.0555071123F, 0.240222469F, 0.693147004F,
               1.0F);
    KILN_EACH(i, n) rest[i] = Floats(Words(rest[i]) + (Words(whole[i]) << 23U));
    KILN_EACH(i, n) near[i] = Isa::fma(near[i], size[i], size[i]);
    KILN_EACH(i, n) x[i] = L::with_sign(size[i] > 0.92F ? 1.0F - rest[i] : near[i], x[i]);
  }

  /// Splits x into 2^k (1 + f), with 1 + f between the square roots of a half and of two.
  template <int n>
  KILN_INLINE static void log(Floats (&x)[n]) {
    Floats k[n];
    Floats f[n];
    Floats sum[n];
    KILN_EACH(i, n) {
      const Ints is_tiny = x[i] < 0x1p-126F;
      const auto bits = Words(is_tiny ? x[i] * 0x1p23F : x[i]);
      const Ints exponent = Ints(bits - Words(all(0.707106769F))) >> 23;
      f[i] = Floats(bits - (Words(exponent) << 23U)) - 1.0F;
      k[i] = __builtin_convertvector(exponent - (is_tiny & 23), Floats);
    }
    polynomial(sum, f, 0.0874053761F, -0.143098682F, 0.149167627F, -0.165700302F, 0.199621573F, -0.250017852F,
               0.333339483F, -0.499999911F);
    KILN_EACH(i, n) sum[i] = Isa::fma(sum[i], f[i] * f[i], k[i] * ln2_low) + f[i];
    KILN_EACH(i, n) sum[i] = Isa::fma(k[i], all(ln2_high), sum[i]);
    KILN_EACH(i, n) {
      const Floats of_positive = x[i] < infinity ? sum[i] : x[i];
      x[i] = x[i] == 0.0F ? all(-infinity) : Floats(Ints(of_positive) | (x[i] < 0.0F));
    }
  }
};

}  // namespace kiln::cpu
