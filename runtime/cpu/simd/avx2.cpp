// The wrapper for AVX2, with FMA and F16C. It says what each member of a wrapper means.
#if defined(__x86_64__)

#include <immintrin.h>

#include "runtime/cpu/simd/products.h"
#include "runtime/cpu/simd/table.h"

namespace kiln::cpu {
namespace {

struct Avx2 {
  static constexpr std::size_t width = 32;
  /// The vectors that a loop takes at once.
  static constexpr int group = 4;
  static constexpr bool can_stream = true;
  static constexpr bool has_fma = true;
  static constexpr int registers = 16;
  /// Of the sums that a contraction keeps in registers.
  static constexpr int tile_rows = 6;
  static constexpr bool has_masks = true;
  /// Whether `max` is one instruction.
  static constexpr bool has_float_max = false;

  using Raw = Vector<Byte, width>;
  using Shorts = Vector<std::uint16_t, width>;
  using Ints = Vector<std::int32_t, width>;
  using Longs = Vector<std::uint64_t, width>;
  using Floats = Vector<float, width>;

  static __m128i load16(const Byte* place) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(place));
  }

  /// Stores around the cache, at an aligned place.
  static void stream(Byte* place, Raw value) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(place), __m256i(value));
  }
  static void fence() { _mm_sfence(); }

  /// The vector's halves of 16 bytes lie `distance` apart in memory.
  KILN_INLINE static Raw load_apart(const Byte* place, std::ptrdiff_t distance) {
    if (__builtin_constant_p(distance) && distance == 0)
      return Raw(_mm256_broadcastsi128_si256(load16(place)));
    return Raw(_mm256_set_m128i(load16(place + distance), load16(place)));
  }
  static void store_apart(Byte* place, std::ptrdiff_t distance, Raw value, bool streams) {
    const auto store = [streams](Byte* at, __m128i half) {
      auto* target = reinterpret_cast<__m128i*>(at);
      streams ? _mm_stream_si128(target, half) : _mm_storeu_si128(target, half);
    };
    store(place, _mm256_castsi256_si128(__m256i(value)));
    store(place + distance, _mm256_extracti128_si256(__m256i(value), 1));
  }

  /// Extends integers of `from` bytes with zeros.
  template <std::size_t from, std::size_t to>
  static Raw load_widened(const Byte* place) {
    const __m128i part = to == 2 * from   ? load16(place)
                         : to == 4 * from ? _mm_loadu_si64(place)
                                          : _mm_cvtsi32_si128(Lanes<Avx2>::read<int>(place));
    if constexpr (from == 1 && to == 2) return Raw(_mm256_cvtepu8_epi16(part));
    if constexpr (from == 1 && to == 4) return Raw(_mm256_cvtepu8_epi32(part));
    if constexpr (from == 1 && to == 8) return Raw(_mm256_cvtepu8_epi64(part));
    if constexpr (from == 2 && to == 4) return Raw(_mm256_cvtepu16_epi32(part));
    if constexpr (from == 2 && to == 8) return Raw(_mm256_cvtepu16_epi64(part));
    if constexpr (from == 4) return Raw(_mm256_cvtepu32_epi64(part));
  }

  /// These touch only the lanes of 32 bits that have a bit in the mask.
  static Raw load_masked(const Byte* place, std::uint32_t mask, Raw fill) {
    const __m256i lanes = top_bits(mask);
    return Raw(_mm256_blendv_ps(
        __m256(fill), _mm256_maskload_ps(reinterpret_cast<const float*>(place), lanes), __m256(lanes)));
  }
  static void store_masked(Byte* place, std::uint32_t mask, Raw value) {
    _mm256_maskstore_ps(reinterpret_cast<float*>(place), top_bits(mask), __m256(value));
  }
  static __m256i top_bits(std::uint32_t mask) {
    return _mm256_sllv_epi32(_mm256_set1_epi32(static_cast<int>(mask)),
                             _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24));
  }

  static Floats load_f16(const Byte* place) { return _mm256_cvtph_ps(load16(place)); }
  static Raw to_f16(Floats low, Floats high) {
    return Raw(_mm256_set_m128i(_mm256_cvtps_ph(high, _MM_FROUND_TO_NEAREST_INT),
                                _mm256_cvtps_ph(low, _MM_FROUND_TO_NEAREST_INT)));
  }

  /// Within each half, the bytes that `picks` names among those of all the sources.
  template <int ways>
  KILN_INLINE static Raw pick(const Raw (&sources)[ways], Raw picks) {
    Raw picked{};
    KILN_EACH(way, ways) {
      // The top bit, which gives 0, ends up set for every pick outside this source.
      const __m256i own =
          _mm256_adds_epu8(__m256i(picks - static_cast<Byte>(16 * way)), _mm256_set1_epi8(0x70));
      picked |= Raw(_mm256_shuffle_epi8(__m256i(sources[way]), ways == 1 ? __m256i(picks) : own));
    }
    return picked;
  }

  /// The entries that the low three bits of each lane name.
  static Floats look_up(const float (&table)[8], Ints index) {
    return _mm256_permutevar8x32_ps(_mm256_loadu_ps(table), __m256i(index));
  }

  /// Each byte of a mask is all ones or all zeros.
  static bool any(Raw mask) { return _mm256_movemask_epi8(__m256i(mask)) != 0; }
  static Raw blend(Raw mask, Raw set, Raw clear) {
    return Raw(_mm256_blendv_epi8(__m256i(clear), __m256i(set), __m256i(mask)));
  }

  static Shorts multiply_high(Shorts a, Shorts b) {
    return Shorts(_mm256_mulhi_epu16(__m256i(a), __m256i(b)));
  }
  /// The whole products of the lanes' low 32 bits.
  static Longs multiply_low_words(Longs a, Longs b) {
    return Longs(_mm256_mul_epu32(__m256i(a), __m256i(b)));
  }

  /// Adds to each lane of 32 bits the products of its narrower parts, here of 16 bits.
  static Raw add_products(Raw sums, Raw rows, Raw columns) {
    return Raw(_mm256_add_epi32(__m256i(sums), _mm256_madd_epi16(__m256i(rows), __m256i(columns))));
  }

  static Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
  static Floats sqrt(Floats x) { return _mm256_sqrt_ps(x); }
  static Floats floor(Floats x) { return _mm256_round_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC); }
  static Floats ceil(Floats x) { return _mm256_round_ps(x, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC); }
  static Floats round(Floats x) { return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }

  /// NaN wins, and -0 is below +0. The instructions give their second operand for NaN and for two zeros, so
  /// both orders are needed.
  static Floats min(Floats a, Floats b) { return _mm256_or_ps(_mm256_min_ps(a, b), _mm256_min_ps(b, a)); }
  static Floats max(Floats a, Floats b) {
    return _mm256_or_ps(_mm256_and_ps(_mm256_max_ps(a, b), _mm256_max_ps(b, a)),
                        _mm256_cmp_ps(a, b, _CMP_UNORD_Q));
  }
  /// It may drop a NaN.
  static Floats peak(Floats so_far, Floats value) { return _mm256_max_ps(value, so_far); }

  /// Saturates, and gives 0 for NaN. The instruction gives the lowest integer for all of those.
  static Ints truncate(Floats x) {
    return (Ints(_mm256_cvttps_epi32(x)) ^ (x >= 0x1p31F)) & Ints(_mm256_cmp_ps(x, x, _CMP_ORD_Q));
  }

  /// A shuffle covers 16 entries and gives 0 for a negative index. Stepping the index down by 16 therefore
  /// sums the slices up to its own, and slices stored as differences make that sum the entry.
  template <typename Use>
  static void with_table(const Byte* table, const Use& use) {
    __m256i slices[16];
    for (std::size_t slice = 0; slice < 16; ++slice) {
      const __m128i before = slice % 8 == 0 ? _mm_setzero_si128() : load16(table + 16 * (slice - 1));
      slices[slice] = _mm256_broadcastsi128_si256(_mm_xor_si128(load16(table + 16 * slice), before));
    }
    use([&](Raw bytes) {
      auto low = __m256i(bytes);
      __m256i high = _mm256_xor_si256(low, _mm256_set1_epi8(-128));
      __m256i sum = _mm256_setzero_si256();
#pragma GCC unroll 8
      for (int slice = 0; slice < 8; ++slice) {
        sum = _mm256_xor_si256(sum, _mm256_xor_si256(_mm256_shuffle_epi8(slices[slice], low),
                                                     _mm256_shuffle_epi8(slices[slice + 8], high)));
        low = _mm256_subs_epi8(low, _mm256_set1_epi8(16));
        high = _mm256_subs_epi8(high, _mm256_set1_epi8(16));
      }
      return Raw(sum);
    });
  }

  /// Less than half the instructions of the table.
  template <typename Use>
  static void with_line(const ByteMap& map, const Use& use) {
    const __m256i flip = _mm256_set1_epi8(static_cast<char>(map.flip));
    const __m256i slope = _mm256_set1_epi16(map.slope);
    const __m256i offset = _mm256_set1_epi16(map.offset);
    const __m256i low_raised = _mm256_broadcastsi128_si256(load16(map.raised[0]));
    const __m256i high_raised = _mm256_broadcastsi128_si256(load16(map.raised[1]));
    const auto line = [=](__m256i high_bytes) {
      return _mm256_srai_epi16(_mm256_adds_epi16(_mm256_mulhi_epu16(high_bytes, slope), offset), 3);
    };
    use([=](Raw given) {
      const auto bytes = __m256i(given);
      const __m256i zero = _mm256_setzero_si256();
      const __m256i x = _mm256_xor_si256(bytes, flip);
      const __m256i on_line =
          _mm256_packus_epi16(line(_mm256_unpacklo_epi8(zero, x)), line(_mm256_unpackhi_epi8(zero, x)));
      const __m256i raised =
          _mm256_or_si256(_mm256_shuffle_epi8(low_raised, bytes),
                          _mm256_shuffle_epi8(high_raised, _mm256_xor_si256(bytes, _mm256_set1_epi8(-128))));
      const __m256i bit =
          _mm256_shuffle_epi8(_mm256_set1_epi64x(static_cast<long long>(0x8040201008040201)),
                              _mm256_and_si256(_mm256_srli_epi16(bytes, 4), _mm256_set1_epi8(7)));
      return Raw(_mm256_xor_si256(
          _mm256_sub_epi8(on_line, _mm256_cmpeq_epi8(_mm256_and_si256(raised, bit), bit)), flip));
    });
  }

  /// Calls `use` with a function that looks up a vector of bytes.
  template <typename Use>
  static void with_map(const ByteMap& map, const Use& use) {
    map.is_linear ? with_line(map, use) : with_table(map.table, use);
  }
};

}  // namespace

constinit const Kernels avx2_kernels = VectorTable<Avx2>::with_vector_moves();
constinit const product::ProductKernels product::avx2_products = product_kernels<Avx2>(192 << 10);
constinit const product::PackedKernels product::avx2_packed = packed_kernels<Avx2, std::uint16_t>(false);

}  // namespace kiln::cpu

#endif
