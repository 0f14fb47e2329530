// The microkernels. Each instruction set has its own translation unit with internal linkage, so that
// its instructions cannot leak into code that runs everywhere. None touches a byte outside its ranges.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/cpu/compute/offer.h"

namespace kiln::cpu {

using Byte = unsigned char;

/// The widest vector of the moves and of `Kernels::offers`.
inline constexpr std::int64_t vector_bytes = 32;
/// The shortest row, in elements, that `Kernels::wide_offers` take.
inline constexpr std::int64_t wide_row = 64;
/// Of the caches.
inline constexpr std::int64_t line_bytes = 64;
/// How far ahead copies prefetch.
inline constexpr std::ptrdiff_t fetch_distance = 2048;

/// `count` rows on each side. Strides are in bytes.
struct Rows {
  Byte* target;
  std::ptrdiff_t target_stride;
  const Byte* source;
  std::ptrdiff_t source_stride;
  std::size_t count;
};

/// A dense run of output.
struct Run {
  Byte* target;
  std::size_t bytes;
  /// Whether it goes around the cache, as with `Kernels::stream`.
  bool streams;
  /// What will be read next. It is fetched bit by bit while the run is written.
  const Byte* next;
  std::size_t next_bytes;
};

/// Row i is read `places[i]` steps further on than `rows` says.
struct Slices {
  Rows rows;
  const std::int64_t* places;
  std::ptrdiff_t step;
  std::size_t bytes;
  /// How many rows ahead to prefetch.
  std::size_t ahead;
};

/// One source's part of every row that is being put together.
struct Strand {
  const Byte* source;
  std::ptrdiff_t stride;
  std::size_t bytes;
  /// How far ahead to prefetch.
  std::ptrdiff_t ahead;
};

/// A function of a byte. If `is_linear`, then for x = byte ^ flip it is also
/// (clamp(((x * slope >> 8) + offset) >> 3, 0, 255) + the byte's bit in `raised`) ^ flip.
struct ByteMap {
  Byte table[256];
  bool is_linear;
  Byte flip;
  std::int16_t slope;
  std::int16_t offset;
  /// Indexed by a byte's top bit and its low four. The other three number the bit.
  Byte raised[2][16];
};

/// Short rows in which at most one element is marked. For each byte from a row's start to a vector past its
/// end, the tables say how many rows further on it lies, and in which element of that row.
struct MarkedRows {
  static constexpr std::size_t shortest = 3;
  static constexpr std::size_t longest = 128;

  std::uint32_t row_bytes;
  /// 2^32 / row_bytes, rounded up.
  std::uint32_t reciprocal;
  Byte rows[longest + 32];
  Byte labels[longest + 32];
};

/// Rearranges the bytes of up to 16-byte rows. Entry i says which source byte becomes target byte i,
/// for as many whole rows as fit in 16 bytes on both sides.
struct Shuffle {
  Byte picks[16];
  std::size_t rows;
  /// Whether 16 bytes past the last row may be read, and written.
  bool has_room;
};

/// Where each of 16 bytes lies: in which window of 16 bytes, and how far into it. It fills the place of their
/// 16 distances.
struct BytePicks {
  Byte windows[16];
  Byte offsets[16];
  std::int32_t starts[16];
  std::int32_t count;
  /// Whether the windows may be read whole.
  bool has_room;
  Byte padding[27];
};
static_assert(sizeof(BytePicks) == 16 * sizeof(std::int64_t));

/// Interleaves 2 to 4 planes, or takes them apart. The interleaved side has only its first pointer.
struct Weave {
  Byte* targets[4];
  const Byte* sources[4];
  std::size_t ways;
  /// The bytes that stay together: 1, 2, 4 or 8.
  std::size_t size;
  /// Of each plane; at least `vector_bytes`.
  std::size_t bytes;
  bool joins;
  /// Whether an interleaved result may go around the cache.
  bool streams;
};

namespace product {
struct ProductKernels;
struct PackedKernels;
}  // namespace product

struct Kernels {
  const char* name = nullptr;
  void (*copy_rows)(const Rows& rows, std::size_t bytes);
  void (*copy_slices)(const Slices& slices);
  /// Writes dense rows, one after the other, from row `first` of the strands on.
  void (*join)(Byte* target, const Strand* strands, std::size_t count, std::size_t first, std::size_t rows);
  /// Copies around the cache. Null where plain stores do as well; else `fence` must follow.
  /// Meanwhile it fetches as many bytes from `next`, so that reading and writing memory overlap.
  void (*stream)(Byte* target, const Byte* source, std::size_t bytes, const Byte* next) = nullptr;
  void (*stream_slices)(const Slices& slices) = nullptr;
  void (*fence)() = nullptr;
  /// `pattern` is an element repeated to 8 bytes, and `bytes` a whole number of elements.
  void (*fill)(Byte* target, std::size_t bytes, std::uint64_t pattern);
  /// Null where filling and then marking is as fast. Takes at least 32 bytes and two patterns as for `fill`.
  /// `hot` has each row's marked element, and 16 bytes to spare.
  void (*mark_rows)(const Run& run, const MarkedRows& shape, const Byte* hot, std::uint64_t mark,
                    std::uint64_t background) = nullptr;
  void (*look_up)(const Rows& rows, std::size_t bytes, const ByteMap& map, bool streams);
  /// Writes the elements of `source` that `places` number.
  void (*pick)(const Run& run, const Byte* source, const std::uint16_t* places, std::size_t size);
  /// The target's rows are dense.
  void (*shuffle)(const Rows& rows, const Shuffle& shuffle);
  /// Null where it would be no faster than a plain loop, as is `thin_out`.
  void (*weave)(const Weave& weave) = nullptr;
  /// Writes rows of at least `vector_bytes` from elements that are `step` apart: -1, 2, 3 or 4.
  void (*thin_out)(const Rows& rows, std::size_t bytes, std::size_t size, int step) = nullptr;
  /// Writes 16 bytes of each row for each of the `picks`. Null where `thin_out` is.
  void (*pick_bytes)(const Rows& rows, const BytePicks* picks, std::ptrdiff_t count) = nullptr;
  /// Writes `length` rows from the columns of the source. Both sides of it must have 16 bytes or more.
  /// It goes along the rows of the side that it follows. Indexed by the logarithm of the element size.
  void (*transpose[4])(const Rows& rows, std::size_t length, bool follows_target);
  /// The microkernels that compute; see compute/microkernels.h.
  std::span<const Offer> offers;
  /// Maps that give the same bits in wider vectors.
  std::span<const Offer> wide_offers = {};
  /// Those of contractions and pools; see product/microkernels.h. The second is null on some processors.
  const product::ProductKernels* products = nullptr;
  const product::PackedKernels* packed = nullptr;
};

extern const Kernels scalar_kernels;
extern const Kernels avx2_kernels;
extern const Kernels neon_kernels;
extern const std::span<const Offer> avx512_offers;

/// The best that this processor runs, or the ones that $KILN_CPU_ISA names. `scalar` runs on any
/// little-endian processor. `avx512` is `avx2` with wider products and costly functions, and `neondot` is
/// `neon` with packed products of bytes.
const Kernels& choose_kernels();

}  // namespace kiln::cpu
