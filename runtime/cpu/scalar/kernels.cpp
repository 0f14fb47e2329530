// Portable microkernels. The vector ones also hand these whatever is shorter than a vector.
#include "runtime/cpu/kernels.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "runtime/cpu/elements.h"

namespace kiln::cpu {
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

void copy_rows(const Rows& rows, std::size_t bytes) {
  if (bytes > 16) {
    for (std::size_t row = 0; row < rows.count; ++row) {
      std::memcpy(rows.target + row * rows.target_stride, rows.source + row * rows.source_stride, bytes);
    }
  } else if (bytes > 0) {
    with_word(std::min<std::size_t>(std::bit_floor(bytes), 8),
              [&](auto word) { copy_short_rows<decltype(word)>(rows, bytes); });
  }
}

void copy_slices(const Slices& slices) {
  const Rows& rows = slices.rows;
  for (std::size_t row = 0; row < rows.count; ++row) {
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

template <typename Word>
void pick(const Run& given, const Byte* source, const std::uint16_t* places) {
  const Run run = given;
  for (std::size_t i = 0; i < run.bytes / sizeof(Word); ++i)
    store(run.target + i * sizeof(Word), load<Word>(source + places[i] * sizeof(Word)));
}

void shuffle(const Rows& rows, const Shuffle& order) {
  for (std::size_t row = 0; row < rows.count; ++row) {
    const Byte* source = rows.source + row * rows.source_stride;
    std::transform(order.picks, order.picks + rows.target_stride, rows.target + row * rows.target_stride,
                   [source](Byte pick) { return source[pick]; });
  }
}

template <typename Key>
void max_of_rows(Byte* keys, const Block& given, Order order) {
  const Block block = given;
  for (std::size_t row = 0; row < block.rows; ++row) {
    const Byte* data = block.data + row * block.row_stride;
    Key best = load<Key>(keys + row * sizeof(Key));
    for (std::size_t i = 0; i < block.length; ++i)
      best = std::max(best, to_key(load<Key>(data + i * block.step), order));
    store(keys + row * sizeof(Key), best);
  }
}

template <typename Key>
void max_of_columns(Byte* keys, const Block& block, Order order) {
  // A few rows at a time, column by column, so that a narrow block still has a long inner loop.
  constexpr std::size_t rows_at_once = 64;
  for (std::size_t row = 0; row < block.rows; row += rows_at_once) {
    const Byte* data = block.data + row * block.row_stride;
    max_of_rows<Key>(
        keys, {data, block.length, block.step, std::min(rows_at_once, block.rows - row), block.row_stride},
        order);
  }
}

}  // namespace

const Kernels scalar_kernels{
    .name = "scalar",
    .copy_rows = copy_rows,
    .copy_slices = copy_slices,
    .join = join,
    .stream = nullptr,
    .stream_slices = nullptr,
    .fence = nullptr,
    .fill = fill,
    .mark_rows = nullptr,
    .look_up = look_up,
    .pick = {pick<std::uint8_t>, pick<std::uint16_t>, pick<std::uint32_t>, pick<std::uint64_t>},
    .shuffle = shuffle,
    .weave = nullptr,
    .max_of_rows = {max_of_rows<std::int8_t>, max_of_rows<std::int16_t>, max_of_rows<std::int32_t>,
                    max_of_rows<std::int64_t>},
    .max_of_columns = {max_of_columns<std::int8_t>, max_of_columns<std::int16_t>,
                       max_of_columns<std::int32_t>, max_of_columns<std::int64_t>}};

}  // namespace kiln::cpu
