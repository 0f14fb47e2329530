// The microkernels. Each instruction set has its own translation unit with internal linkage, so that
// its instructions cannot leak into code that runs everywhere. None touches a byte outside its ranges.
#pragma once

#include <cstddef>
#include <cstdint>

namespace kiln::cpu {

using Byte = unsigned char;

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

/// Maps stored values to signed integers that sort alike, with NaN on top, as generated kernels do:
/// key = (bits ^ (negative ? flip : 0)) - bias.
struct Order {
  std::uint64_t flip;
  std::uint64_t bias;
};

/// Rows of `length` elements, `step` bytes apart within a row.
struct Block {
  const Byte* data;
  std::size_t rows;
  std::ptrdiff_t row_stride;
  std::size_t length;
  std::ptrdiff_t step;
};

/// Rearranges the bytes of up to 16-byte rows. Entry i says which source byte becomes target byte i,
/// for as many whole rows as fit in 16 bytes on both sides.
struct Shuffle {
  Byte picks[16];
  std::size_t rows;
};

/// Interleaves 2 to 4 planes, or takes them apart. Each step loads 16 bytes from every source and stores 16
/// to every target; `picks` says which of the loaded bytes each stored one is.
struct Weave {
  Byte* targets[4];
  const Byte* sources[4];
  std::size_t target_step;
  std::size_t source_step;
  std::size_t ways;
  const Byte* picks;
};

struct Kernels {
  const char* name;
  void (*copy_rows)(const Rows& rows, std::size_t bytes);
  /// Copies around the cache. Null where plain stores do as well; else `fence` must follow.
  /// Meanwhile it fetches as many bytes from `next`, so that reading and writing memory overlap.
  void (*stream)(Byte* target, const Byte* source, std::size_t bytes, const Byte* next);
  void (*fence)();
  /// `pattern` is an element repeated to 8 bytes, and `bytes` a whole number of elements.
  void (*fill)(Byte* target, std::size_t bytes, std::uint64_t pattern);
  void (*look_up)(const Rows& rows, std::size_t bytes, const Byte* table);
  /// The target's rows are dense.
  void (*shuffle)(const Rows& rows, const Shuffle& shuffle);
  /// Null where it would be no faster than copying piece by piece.
  void (*weave)(const Weave& weave, std::size_t steps);
  /// Raise running keys, one a row or one a column. Indexed by the logarithm of the element size.
  void (*max_of_rows[4])(Byte* keys, const Block& block, Order order);
  void (*max_of_columns[4])(Byte* keys, const Block& block, Order order);
};

extern const Kernels scalar_kernels;
extern const Kernels avx2_kernels;
extern const Kernels neon_kernels;

/// The best that this processor runs, or the ones that $KILN_CPU_ISA names.
const Kernels& choose_kernels();

}  // namespace kiln::cpu
