#if defined(__x86_64__)

#include <immintrin.h>

#include "runtime/cpu/compute/vector_table.h"

namespace kiln::cpu {
namespace {

struct Avx2Lanes {
  using Floats [[gnu::vector_size(32)]] = float;
  using Ints [[gnu::vector_size(32)]] = std::int32_t;
  using Words [[gnu::vector_size(32)]] = std::uint32_t;
  /// The vectors that a loop takes at once.
  static constexpr int group = 4;
  static constexpr bool can_stream = true;
  /// Whether `peak` is worth a second look at rows that have NaN.
  static constexpr bool has_slow_max = true;

  static __m128i load16(const Byte* place) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(place));
  }

  template <Form form>
  static Ints widen(const Byte* place) {
    if constexpr (form == Form::u8) return Ints(_mm256_cvtepu8_epi32(_mm_loadu_si64(place)));
    if constexpr (form == Form::i8) return Ints(_mm256_cvtepi8_epi32(_mm_loadu_si64(place)));
    if constexpr (form == Form::u16) return Ints(_mm256_cvtepu16_epi32(load16(place)));
    if constexpr (form == Form::i16) return Ints(_mm256_cvtepi16_epi32(load16(place)));
    if constexpr (form == Form::f16) return Ints(_mm256_cvtph_ps(load16(place)));
  }

  static __m128i to_halves(Ints value) { return _mm256_cvtps_ph(__m256(value), _MM_FROUND_TO_NEAREST_INT); }

  template <Form form>
  static void narrow(Byte* place, Ints value) {
    if constexpr (form == Form::f16) {
      _mm_storeu_si128(reinterpret_cast<__m128i*>(place), to_halves(value));
    } else {
      const auto low = __m256i(value & (form == Form::u8 ? 0xFF : 0xFFFF));
      const __m128i halves = _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
      if constexpr (form == Form::u8) _mm_storeu_si64(place, _mm_packus_epi16(halves, halves));
      if constexpr (form == Form::u16) _mm_storeu_si128(reinterpret_cast<__m128i*>(place), halves);
    }
  }

  template <Form form>
  static void stream(Byte* place, Ints value) {
    if constexpr (form == Form::f16) _mm_stream_si128(reinterpret_cast<__m128i*>(place), to_halves(value));
    if constexpr (form == Form::word) _mm256_stream_si256(reinterpret_cast<__m256i*>(place), __m256i(value));
  }

  /// The bytes that `picks` names among the 16 at `place`, with 0 for 0x80.
  static __m128i pick16(const Byte* place, const Byte* picks) {
    return _mm_shuffle_epi8(load16(place), load16(picks));
  }

  static bool any(Ints mask) { return _mm256_movemask_ps(__m256(mask)) != 0; }
  static Ints blend(Ints mask, Ints set, Ints clear) {
    return Ints(_mm256_blendv_ps(__m256(clear), __m256(set), __m256(mask)));
  }

  static Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
  static Floats sqrt(Floats x) { return _mm256_sqrt_ps(x); }
  static Floats floor(Floats x) { return _mm256_round_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC); }
  static Floats ceil(Floats x) { return _mm256_round_ps(x, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC); }
  static Floats round(Floats x) { return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }

  static Ints min(Ints a, Ints b) { return Ints(_mm256_min_epi32(__m256i(a), __m256i(b))); }
  static Ints max(Ints a, Ints b) { return Ints(_mm256_max_epi32(__m256i(a), __m256i(b))); }
  static Words min(Words a, Words b) { return Words(_mm256_min_epu32(__m256i(a), __m256i(b))); }
  static Words max(Words a, Words b) { return Words(_mm256_max_epu32(__m256i(a), __m256i(b))); }

  // The instructions give their second operand for NaN and for two zeros, so both orders are needed.
  static Floats min(Floats a, Floats b) { return _mm256_or_ps(_mm256_min_ps(a, b), _mm256_min_ps(b, a)); }
  static Floats max(Floats a, Floats b) {
    return _mm256_or_ps(_mm256_and_ps(_mm256_max_ps(a, b), _mm256_max_ps(b, a)),
                        _mm256_cmp_ps(a, b, _CMP_UNORD_Q));
  }
  static Floats peak(Floats so_far, Floats value) { return _mm256_max_ps(value, so_far); }

  /// Saturates, and gives 0 for NaN. The instruction gives the lowest integer for all of those.
  static Ints truncate(Floats x) {
    return (Ints(_mm256_cvttps_epi32(x)) ^ (x >= 0x1p31F)) & Ints(_mm256_cmp_ps(x, x, _CMP_ORD_Q));
  }

  template <int distance>
  static Ints swap_lanes(Ints value) {
    if constexpr (distance == 4) return Ints(_mm256_permute2x128_si256(__m256i(value), __m256i(value), 1));
    return Ints(_mm256_shuffle_epi32(__m256i(value), distance == 2 ? 0x4E : 0xB1));
  }

  KILN_INLINE static void transpose(Ints (&square)[8]) {
    __m256i pairs[8];
    __m256i quads[8];
    KILN_EACH(i, 4) {
      pairs[2 * i] = _mm256_unpacklo_epi32(__m256i(square[2 * i]), __m256i(square[2 * i + 1]));
      pairs[2 * i + 1] = _mm256_unpackhi_epi32(__m256i(square[2 * i]), __m256i(square[2 * i + 1]));
    }
    KILN_EACH(i, 4) {
      const int first = i / 2 * 4 + i % 2;
      quads[2 * i] = _mm256_unpacklo_epi64(pairs[first], pairs[first + 2]);
      quads[2 * i + 1] = _mm256_unpackhi_epi64(pairs[first], pairs[first + 2]);
    }
    KILN_EACH(i, 4) {
      square[i] = Ints(_mm256_inserti128_si256(quads[i], _mm256_castsi256_si128(quads[i + 4]), 1));
      square[i + 4] = Ints(_mm256_permute2x128_si256(quads[i], quads[i + 4], 0x31));
    }
  }
};

}  // namespace

constinit const Microkernels avx2_microkernels = VectorTable<Avx2Lanes>::microkernels();

}  // namespace kiln::cpu

#endif
