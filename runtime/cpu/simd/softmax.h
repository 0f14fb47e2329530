// The vector loops of attention, between its two products.
#pragma once

#include "runtime/cpu/product/microkernels.h"
#include "runtime/cpu/simd/math.h"

namespace kiln::cpu::product {

template <typename Isa>
struct VectorSoftmax {
  using L = Lanes<Isa>;
  using Floats = typename L::Floats;
  using Raw = typename L::Raw;
  static constexpr std::int64_t lanes = L::width / sizeof(float);

  KILN_INLINE static Floats load(const float* place) {
    return L::template read<Floats>(reinterpret_cast<const Byte*>(place));
  }

  static float weigh(float* scores, std::int64_t count, RunningSoftmax& row) {
    Floats peaks = L::splat(row.peak);
    for (std::int64_t at = 0; at < count; at += lanes)
      peaks = load(scores + at) > peaks ? load(scores + at) : peaks;
    float peak = row.peak;
    KILN_EACH(i, lanes) peak = peaks[i] > peak ? peaks[i] : peak;
    const auto weights_of = [peak](Floats terms) KILN_INLINE {
      // Hidden keys are common, and must not take the exponential's slow path.
      const auto vanishes = terms - peak < -86.0F;
      Floats weights[1] = {Floats(decltype(vanishes)(terms - peak) & ~vanishes)};
      VectorMath<Isa>::exp(weights);
      return Floats(decltype(vanishes)(weights[0]) & ~vanishes);
    };
    Floats totals{};
    for (std::int64_t at = 0; at < count; at += lanes) {
      const Floats weights = weights_of(load(scores + at));
      totals += weights;
      L::write(reinterpret_cast<Byte*>(scores + at), weights);
    }
    const float fading = weights_of(L::splat(row.peak))[0];
    float total = row.total * fading;
    KILN_EACH(i, lanes) total += totals[i];
    row = {peak, total};
    return fading;
  }

  static void widen_f16(float* target, const Byte* source, std::int64_t count) {
    for (std::int64_t at = 0; at < count; at += lanes) {
      Byte ending[2 * lanes] = {};
      const bool is_whole = at + lanes <= count;
      if (!is_whole) __builtin_memcpy(ending, source + 2 * at, 2 * (count - at));
      L::write(reinterpret_cast<Byte*>(target + at), Isa::load_f16(is_whole ? source + 2 * at : ending));
    }
  }

  static void narrow(Byte* target, const float* source, std::int64_t count, bool is_f16) {
    for (std::int64_t at = 0; at < count; at += lanes) {
      const Raw values[1] = {Raw(load(source + at))};
      Byte halves[2 * lanes];
      L::store_halves(is_f16 ? Form::f16 : Form::bf16, halves, values, false);
      __builtin_memcpy(target + 2 * at, halves, 2 * (count - at < lanes ? count - at : lanes));
    }
  }
};

}  // namespace kiln::cpu::product
