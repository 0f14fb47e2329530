#if defined(__x86_64__)

#include <immintrin.h>

#include "runtime/cpu/vector_loops.h"

namespace kiln::cpu {
namespace {

struct Avx2 {
  using Vector = __m256i;
  static constexpr bool can_stream = true;

  static Vector load(const Byte* place) { return _mm256_loadu_si256(reinterpret_cast<const Vector*>(place)); }
  static void store(Byte* place, Vector value) {
    _mm256_storeu_si256(reinterpret_cast<Vector*>(place), value);
  }
  static void stream(Byte* place, Vector value) {
    _mm256_stream_si256(reinterpret_cast<Vector*>(place), value);
  }
  static __m128i load16(const Byte* place) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(place));
  }

  static void store_picked(Byte* target, __m128i bytes, __m128i picks) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(target), _mm_shuffle_epi8(bytes, picks));
  }

  static Vector load_twice(const Byte* place) { return _mm256_broadcastsi128_si256(load16(place)); }
  /// The bytes that `picks` names among the 16 at `place`.
  static Vector spread16(const Byte* place, Vector picks) {
    return _mm256_shuffle_epi8(load_twice(place), picks);
  }
  static Vector where_equal(Vector left, Vector right, Vector equal, Vector other) {
    return _mm256_blendv_epi8(other, equal, _mm256_cmpeq_epi8(left, right));
  }

  template <int size>
  static Vector splat(std::uint64_t bits) {
    if constexpr (size == 1) return _mm256_set1_epi8(static_cast<char>(bits));
    if constexpr (size == 2) return _mm256_set1_epi16(static_cast<short>(bits));
    if constexpr (size == 4) return _mm256_set1_epi32(static_cast<int>(bits));
    return _mm256_set1_epi64x(static_cast<long long>(bits));
  }

  template <int size>
  static Vector to_key(Vector bits, Vector flip, Vector bias) {
    const auto flipped = [&](Vector negative) {
      return _mm256_xor_si256(bits, _mm256_and_si256(negative, flip));
    };
    if constexpr (size == 1) return _mm256_sub_epi8(bits, bias);  // No float is one byte wide.
    if constexpr (size == 2) return _mm256_sub_epi16(flipped(_mm256_srai_epi16(bits, 15)), bias);
    if constexpr (size == 4) return _mm256_sub_epi32(flipped(_mm256_srai_epi32(bits, 31)), bias);
    return _mm256_sub_epi64(flipped(_mm256_cmpgt_epi64(_mm256_setzero_si256(), bits)), bias);
  }

  template <int size>
  static Vector max(Vector left, Vector right) {
    if constexpr (size == 1) return _mm256_max_epi8(left, right);
    if constexpr (size == 2) return _mm256_max_epi16(left, right);
    if constexpr (size == 4) return _mm256_max_epi32(left, right);
    return _mm256_blendv_epi8(right, left, _mm256_cmpgt_epi64(left, right));
  }

  /// Only the result's low `size` bytes count.
  template <int size>
  static std::uint64_t max_across(Vector keys) {
    keys = max<size>(keys, _mm256_castsi128_si256(_mm256_extracti128_si256(keys, 1)));
    keys = max<size>(keys, _mm256_srli_si256(keys, 8));
    if constexpr (size < 8) keys = max<size>(keys, _mm256_srli_si256(keys, 4));
    if constexpr (size < 4) keys = max<size>(keys, _mm256_srli_si256(keys, 2));
    if constexpr (size < 2) keys = max<size>(keys, _mm256_srli_si256(keys, 1));
    return _mm_cvtsi128_si64(_mm256_castsi256_si128(keys));
  }

  /// A shuffle covers 16 entries and gives 0 for a negative index. Stepping the index down by 16 therefore
  /// sums the slices up to its own, and slices stored as differences make that sum the entry.
  template <typename Use>
  static void with_table(const Byte* table, const Use& use) {
    Vector slices[16];
    for (std::size_t slice = 0; slice < 16; ++slice) {
      const __m128i before = slice % 8 == 0 ? _mm_setzero_si128() : load16(table + 16 * (slice - 1));
      slices[slice] = _mm256_broadcastsi128_si256(_mm_xor_si128(load16(table + 16 * slice), before));
    }
    use([&](Vector low) {
      Vector high = _mm256_xor_si256(low, splat<1>(0x80));
      Vector sum = _mm256_setzero_si256();
#pragma GCC unroll 8
      for (int slice = 0; slice < 8; ++slice) {
        sum = _mm256_xor_si256(sum, _mm256_xor_si256(_mm256_shuffle_epi8(slices[slice], low),
                                                     _mm256_shuffle_epi8(slices[slice + 8], high)));
        low = _mm256_subs_epi8(low, splat<1>(16));
        high = _mm256_subs_epi8(high, splat<1>(16));
      }
      return sum;
    });
  }

  /// Less than half the instructions of the table.
  template <typename Use>
  static void with_line(const ByteMap& map, const Use& use) {
    const Vector flip = splat<1>(map.flip);
    const Vector slope = splat<2>(map.slope);
    const Vector offset = splat<2>(map.offset);
    const Vector low_raised = load_twice(map.raised[0]);
    const Vector high_raised = load_twice(map.raised[1]);
    const auto line = [=](Vector high_bytes) {
      return _mm256_srai_epi16(_mm256_adds_epi16(_mm256_mulhi_epu16(high_bytes, slope), offset), 3);
    };
    use([=](Vector bytes) {
      const Vector zero = _mm256_setzero_si256();
      const Vector x = _mm256_xor_si256(bytes, flip);
      const Vector on_line =
          _mm256_packus_epi16(line(_mm256_unpacklo_epi8(zero, x)), line(_mm256_unpackhi_epi8(zero, x)));
      const Vector raised =
          _mm256_or_si256(_mm256_shuffle_epi8(low_raised, bytes),
                          _mm256_shuffle_epi8(high_raised, _mm256_xor_si256(bytes, splat<1>(0x80))));
      const Vector bit = _mm256_shuffle_epi8(splat<8>(0x8040201008040201),
                                             _mm256_and_si256(_mm256_srli_epi16(bytes, 4), splat<1>(7)));
      return _mm256_xor_si256(_mm256_sub_epi8(on_line, _mm256_cmpeq_epi8(_mm256_and_si256(raised, bit), bit)),
                              flip);
    });
  }

  template <typename Use>
  static void with_map(const ByteMap& map, const Use& use) {
    map.is_linear ? with_line(map, use) : with_table(map.table, use);
  }
};

/// A shuffle reads one register, so each result is the union of one from every source.
template <std::size_t ways>
void weave_of(Weave weave, std::size_t steps) {
  __m128i masks[ways][ways];
  for (std::size_t to = 0; to < ways; ++to) {
    for (std::size_t from = 0; from < ways; ++from) {
      // The top bit, which gives 0, ends up set for every pick outside this source.
      const __m128i within =
          _mm_sub_epi8(Avx2::load16(weave.picks + 16 * to), _mm_set1_epi8(static_cast<char>(16 * from)));
      masks[to][from] = _mm_adds_epu8(within, _mm_set1_epi8(0x70));
    }
  }
  const std::size_t source_step = weave.joins ? 16 : 16 * ways;
  const std::size_t target_step = weave.joins ? 16 * ways : 16;
  for (std::size_t step = 0; step < steps; ++step) {
    __m128i loaded[ways];
#pragma GCC unroll 4
    for (std::size_t from = 0; from < ways; ++from)
      loaded[from] = Avx2::load16(weave.sources[from] + step * source_step);
#pragma GCC unroll 4
    for (std::size_t to = 0; to < ways; ++to) {
      __m128i bytes = _mm_setzero_si128();
#pragma GCC unroll 4
      for (std::size_t from = 0; from < ways; ++from)
        bytes = _mm_or_si128(bytes, _mm_shuffle_epi8(loaded[from], masks[to][from]));
      _mm_storeu_si128(reinterpret_cast<__m128i*>(weave.targets[to] + step * target_step), bytes);
    }
  }
}

void weave(const Weave& weave, std::size_t steps) {
  if (weave.ways == 2) return weave_of<2>(weave, steps);
  weave.ways == 3 ? weave_of<3>(weave, steps) : weave_of<4>(weave, steps);
}

constexpr std::size_t line = 64;

/// A plain store first reads its line from memory. Whole lines can skip that.
/// `next(i)` is what to prefetch with line i.
template <typename Next>
[[gnu::always_inline]] inline void stream_lines(Byte* target, const Byte* source, std::size_t bytes,
                                                const Next& next) {
  const std::size_t head = -reinterpret_cast<std::uintptr_t>(target) % line;
  std::size_t at = head < bytes ? head : bytes;
  if (at > 0) __builtin_memcpy(target, source, at);
  for (std::size_t i = 0; at + line <= bytes; at += line, ++i) {
    __builtin_prefetch(next(i), 0, 2);
    Avx2::stream(target + at, Avx2::load(source + at));
    Avx2::stream(target + at + 32, Avx2::load(source + at + 32));
  }
  if (at < bytes) __builtin_memcpy(target + at, source + at, bytes - at);
}

void stream(Byte* target, const Byte* source, std::size_t bytes, const Byte* next) {
  stream_lines(target, source, bytes, [next](std::size_t i) { return next + i * line; });
}

/// Four runs are read faster than one, so each slice prefetches a quarter each of four later ones.
void stream_slices(const Slices& slices) {
  const Rows& rows = slices.rows;
  const auto slice = [&](std::size_t row) {
    row = row < rows.count ? row : rows.count - 1;
    return rows.source + row * rows.source_stride + slices.places[row] * slices.step;
  };
  for (std::size_t row = 0; row < rows.count; ++row) {
    const Byte* next[4];
    for (std::size_t part = 0; part < 4; ++part)
      next[part] = slice(row + slices.ahead + 3 - part) + part * slices.bytes / 4;
    stream_lines(rows.target + row * rows.target_stride, slice(row), slices.bytes,
                 [&next](std::size_t i) { return next[i % 4] + i / 4 * line; });
  }
}

void fence() {
  _mm_sfence();
}

}  // namespace

constinit const Kernels avx2_kernels = VectorLoops<Avx2>::table("avx2", stream, stream_slices, fence, weave);

}  // namespace kiln::cpu

#endif
