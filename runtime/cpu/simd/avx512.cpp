// The wrapper for AVX-512 with VNNI, which serves contractions and the costly functions of f32. avx2.cpp says
// what each member means.
#if defined(__x86_64__)

// g++ 12 takes the undefined vectors within these intrinsics for mistakes.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>

#include <array>

#include "runtime/cpu/simd/maps.h"
#include "runtime/cpu/simd/products.h"

namespace kiln::cpu {
namespace {

struct Avx512 {
  static constexpr std::size_t width = 64;
  static constexpr int group = 4;
  static constexpr bool can_stream = true;
  static constexpr bool has_fma = true;
  static constexpr int registers = 32;
  static constexpr int tile_rows = 6;
  static constexpr bool has_masks = true;
  static constexpr bool has_float_max = false;

  using Raw = Vector<Byte, width>;
  using Floats = Vector<float, width>;

  static __m256i load32(const Byte* place) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(place));
  }

  template <std::size_t from, std::size_t to>
  static Raw load_widened(const Byte* place) {
    static_assert(to == 4);
    if constexpr (from == 2) return Raw(_mm512_cvtepu16_epi32(load32(place)));
    return Raw(_mm512_cvtepu8_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(place))));
  }
  static Floats load_f16(const Byte* place) { return _mm512_cvtph_ps(load32(place)); }
  static Raw to_f16(Floats low, Floats high) {
    constexpr int nearest = _MM_FROUND_TO_NEAREST_INT;
    return Raw(_mm512_inserti64x4(_mm512_castsi256_si512(_mm512_cvtps_ph(low, nearest)),
                                  _mm512_cvtps_ph(high, nearest), 1));
  }
  static void stream(Byte* place, Raw value) {
    _mm512_stream_si512(reinterpret_cast<__m512i*>(place), __m512i(value));
  }

  static Floats look_up(const float (&table)[8], Vector<std::int32_t, width> index) {
    return _mm512_permutexvar_ps(__m512i(index), _mm512_broadcast_f32x8(_mm256_loadu_ps(table)));
  }
  /// The entries that the low four bits of each lane name.
  static Floats permute(Floats table, Vector<std::int32_t, width> index) {
    return _mm512_permutexvar_ps(__m512i(index), table);
  }
  static bool any(Raw mask) { return _mm512_test_epi32_mask(__m512i(mask), __m512i(mask)) != 0; }
  static Raw blend(Raw mask, Raw set, Raw clear) { return (mask & set) | (~mask & clear); }
  static Floats sqrt(Floats x) { return _mm512_sqrt_ps(x); }
  static Floats floor(Floats x) { return _mm512_floor_ps(x); }

  static Raw load_masked(const Byte* place, std::uint32_t mask, Raw fill) {
    return Raw(_mm512_mask_loadu_epi32(__m512i(fill), static_cast<__mmask16>(mask), place));
  }
  static void store_masked(Byte* place, std::uint32_t mask, Raw value) {
    _mm512_mask_storeu_epi32(place, static_cast<__mmask16>(mask), __m512i(value));
  }

  static Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
  static Raw add_products(Raw sums, Raw rows, Raw columns) {
    return Raw(_mm512_dpbusd_epi32(__m512i(sums), __m512i(columns), __m512i(rows)));
  }
};

template <ir::Op... ops>
constexpr Offer chain{{{ops...}}, map_rows<Avx512, Signature{{ops...}}>};

/// Other chains wait for memory, and gain nothing from wider vectors.
constexpr auto costly_chains = [] {
  using enum ir::Op;
  return std::array{chain<exp>,      chain<log>,          chain<erf>,
                    chain<tanh>,     chain<sigmoid>,      chain<pow>,
                    chain<sub, exp>, chain<sigmoid, mul>, chain<mul, sigmoid, mul>};
}();

}  // namespace

constinit const std::span<const Offer> avx512_offers = costly_chains;
constinit const product::ProductKernels product::avx512_products = product_kernels<Avx512>(384 << 10);
constinit const product::PackedKernels product::avx512_packed = packed_kernels<Avx512, std::uint8_t>(true);

}  // namespace kiln::cpu

#endif
