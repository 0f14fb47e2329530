#include "runtime/cpu/scalar_moves.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "runtime/cpu/elements.h"

namespace kiln::cpu::scalar {
namespace {

/// Two words that overlap cover any length from one word to two.
template <typename Word>
void copy_short_rows(Rows rows, std::size_t bytes) {
  const std::size_t last = bytes - sizeof(Word);
  for (; rows.count > 0; --rows.count, rows.target += rows.target_stride, rows.source += rows.source_stride) {
    store(rows.target, load<Word>(rows.source));
    if (last > 0) store(rows.target + last, load<Word>(rows.source + last));
  }
}

}  // namespace

void copy_rows(const Rows& rows, std::size_t bytes) {
  if (bytes > 16) {
    for (std::ptrdiff_t row = 0; row < static_cast<std::ptrdiff_t>(rows.count); ++row)
      std::memcpy(rows.target + row * rows.target_stride, rows.source + row * rows.source_stride, bytes);
  } else if (bytes > 0) {
    with_word(std::min<std::size_t>(std::bit_floor(bytes), 8),
              [&](auto word) { copy_short_rows<decltype(word)>(rows, bytes); });
  }
}

void copy_slices(const Slices& slices) {
  const Rows& rows = slices.rows;
  for (std::ptrdiff_t row = 0; row < static_cast<std::ptrdiff_t>(rows.count); ++row) {
    std::memcpy(rows.target + row * rows.target_stride,
                rows.source + row * rows.source_stride + slices.places[row] * slices.step, slices.bytes);
  }
}

void join(Byte* target, const Strand* strands, std::size_t count, std::size_t first, std::size_t rows) {
  for (std::size_t row = first; row < first + rows; ++row) {
    for (const Strand& strand : std::span(strands, count))
      target = std::copy_n(strand.source + row * strand.stride, strand.bytes, target);
  }
}

void fill(Byte* target, std::size_t bytes, std::uint64_t pattern) {
  for (; bytes >= sizeof pattern; bytes -= sizeof pattern, target += sizeof pattern) store(target, pattern);
  std::memcpy(target, &pattern, bytes);
}

void look_up(const Rows& rows, std::size_t bytes, const ByteMap& map, bool /*streams*/) {
  for (std::size_t row = 0; row < rows.count; ++row) {
    const Byte* source = rows.source + row * rows.source_stride;
    std::transform(source, source + bytes, rows.target + row * rows.target_stride,
                   [&map](Byte byte) { return map.table[byte]; });
  }
}

void pick(const Run& run, const Byte* source, const std::uint16_t* places, std::size_t size) {
  with_word(size, [=]<typename Word>(Word) {
    for (std::size_t i = 0; i < run.bytes / sizeof(Word); ++i)
      store(run.target + i * sizeof(Word), load<Word>(source + places[i] * sizeof(Word)));
  });
}

void shuffle(const Rows& rows, const Shuffle& order) {
  for (std::size_t row = 0; row < rows.count; ++row) {
    const Byte* source = rows.source + row * rows.source_stride;
    std::transform(order.picks, order.picks + rows.target_stride, rows.target + row * rows.target_stride,
                   [source](Byte pick) { return source[pick]; });
  }
}

}  // namespace kiln::cpu::scalar
