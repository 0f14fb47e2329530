// Products with weights of 4 or 8 bits in blocks.
#pragma once

#include "runtime/cpu/simd/tile.h"

namespace kiln::cpu::product {

template <typename Isa, Level level>
class VectorLevels {
  using L = Lanes<Isa>;
  using Tile = VectorTile<Isa, true, Term::product>;
  using Floats = typename L::Floats;
  using Ints = typename L::template Of<std::int32_t>;
  using Words = typename L::template Of<std::uint32_t>;
  static constexpr std::int64_t lanes = Tile::lanes;
  static constexpr int per_byte = level == Level::u4 ? 2 : 1;
  static constexpr int columns = Tile::dot_columns;

 public:
  static void dot_products(const BlockProduct& block) {
    for (std::int64_t row = 0; row < block.rows; row += tallest) {
      const std::int64_t rows = block.rows - row < tallest ? block.rows - row : tallest;
      (block.blocks.has_one_zero_point ? strip_for<true>(rows) : strip_for<false>(rows))(block, row);
    }
  }

  static void unpack(const Unpacking& job) {
    constexpr int per_word = word_bytes * per_byte;
    constexpr unsigned bits = 8 / per_byte;
    const LevelBlocks& blocks = job.blocks;
    const std::int64_t words = blocks.bytes / word_bytes;
    for (std::int64_t number = 0; number < blocks.count; ++number) {
      for (std::int64_t at = 0; at < job.columns * word_bytes; at += Isa::width) {
        const auto scales = Floats(L::load(Tile::row_of(blocks.scales, 0, number) + at));
        const auto zero_points = Words(L::load(Tile::row_of(blocks.zero_points, 0, number) + at));
        for (std::int64_t word = number * words; word < (number + 1) * words; ++word) {
          const auto packed = Words(L::load(Tile::row_of(job.words, 0, word) + at));
          KILN_EACH(i, per_word) {
            const Ints levels = level == Level::i8 ? Ints(packed << (24 - bits * i)) >> 24
                                                   : Ints(packed >> bits * i & ((1U << bits) - 1));
            L::write(Tile::row_of(job.target, 0, word * per_word + i) + at,
                     __builtin_convertvector(Ints(Words(levels) - zero_points), Floats) * scales);
          }
        }
      }
    }
  }

 private:
  /// Where a vector has a lane for each level, one permutation gives a block's weights.
  static constexpr bool looks_up = level == Level::u4 && lanes == 16;

  static constexpr int tallest = Isa::registers <= 16 ? 2 : 4;
  using Strip = void (*)(const BlockProduct& block, std::int64_t row);

  template <bool has_one_zero_point, int rows = 1>
  static Strip strip_for(std::int64_t wanted_rows) {
    if constexpr (rows < tallest) {
      if (wanted_rows > rows) return strip_for<has_one_zero_point, rows + 1>(wanted_rows);
    }
    return strip<has_one_zero_point, rows>;
  }

  /// The last few columns go one at a time.
  template <bool has_one_zero_point, int rows>
  static void strip(const BlockProduct& block, std::int64_t row) {
    for (std::int64_t column = 0; column < block.columns;) {
      const bool is_whole = column + columns <= block.columns;
      dots<has_one_zero_point, rows>(block, row, column, is_whole ? 1 : 0);
      column += is_whole ? columns : 1;
    }
  }

  template <bool has_one_zero_point, int rows>
  KILN_INLINE static void dots(const BlockProduct& block, std::int64_t row, std::int64_t column,
                               std::int64_t step) {
    using Stored = std::conditional_t<level == Level::i8, std::int8_t, Byte>;
    // One row has too few sums to hide the latency of each addition.
    constexpr int sets = rows == 1 ? per_byte : 1;
    const LevelBlocks& blocks = block.blocks;
    const Byte* left = Tile::row_of(block.left, 0, row);
    const Byte* line = Tile::row_of(block.right, 0, column);
    const Byte* scale = Tile::row_of(blocks.scales, 0, column);
    const Byte* zero_point = Tile::row_of(blocks.zero_points, 0, column);
    const std::ptrdiff_t left_stride = block.left.stride;
    const std::ptrdiff_t stride = step * block.right.stride;
    const std::ptrdiff_t scale_stride = step * blocks.scales.stride;
    const std::ptrdiff_t zero_stride = step * blocks.zero_points.stride;
    const std::ptrdiff_t half_block = blocks.bytes * word_bytes;
    const Ints common_zero_point = L::splat(L::template read<std::int32_t>(zero_point));
    // The processor's own prefetcher loses track of several short lines.
    const Byte* ahead = line + columns * stride + 2 * fetch_distance;
    __builtin_prefetch(scale + columns * scale_stride + fetch_distance / 2);
    Floats sums[sets][rows][columns] = {};
    const Byte* block_end = left + half_block;
    for (const Byte* end = line + blocks.count * blocks.bytes; line < end; line += lanes) {
      __builtin_prefetch(ahead += columns * lanes);
      KILN_EACH(c, columns) {
        const Ints zero = has_one_zero_point
                              ? common_zero_point
                              : L::splat(L::template read<std::int32_t>(zero_point + c * zero_stride));
        const auto packed = Ints(L::template load_widened<Stored, word_bytes>(line + c * stride));
        KILN_EACH(half, per_byte) {
          const Ints levels = half == 1                         ? packed >> 4
                              : level == Level::u4 && !looks_up ? packed & 15
                                                                : packed;
          const Floats weights = dequantized(levels, zero, Tile::repeated(scale + c * scale_stride));
          KILN_EACH(r, rows) {
            Floats& sum = sums[half % sets][r][c];
            sum = Isa::fma(weights, Floats(L::load(left + r * left_stride + half * half_block)), sum);
          }
        }
      }
      left += Isa::width;
      if (left < block_end) continue;
      left += (per_byte - 1) * half_block;
      block_end = left + half_block;
      scale += word_bytes;
      zero_point += word_bytes;
    }
    Floats totals[rows][1];
    KILN_EACH(r, rows) {
      if constexpr (sets > 1) KILN_EACH(c, columns) sums[0][r][c] += sums[1][r][c];
      totals[r][0] = Tile::totals_of(sums[0][r]);
    }
    Tile::template finish<true>(block, 0, row, column, step == 0 ? 1 : columns, totals);
  }

  KILN_INLINE static Floats dequantized(Ints levels, Ints zero_point, Floats scale) {
    const auto real = [&](Ints own)
                          KILN_INLINE { return __builtin_convertvector(own - zero_point, Floats) * scale; };
    if constexpr (looks_up) return Isa::permute(real(L::template numbers<std::int32_t>()), levels);
    return real(levels);
  }
};

}  // namespace kiln::cpu::product
