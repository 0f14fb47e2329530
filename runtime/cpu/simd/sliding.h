// Depthwise convolutions and pools. A tile is one vector wide and several rows high, so that each vector it
// loads serves all the windows that lie over that row.
#pragma once

#include "runtime/cpu/simd/tile.h"

namespace kiln::cpu::product {

template <typename Isa, Term term>
class VectorSliding {
 public:
  static void slide(const Slide& slide) { slide.step == 1 ? planes<1>(slide) : planes<2>(slide); }

 private:
  using L = Lanes<Isa>;
  using Panels = VectorPanels<Isa>;
  using Raw = typename L::Raw;
  using Tile = VectorTile<Isa, true, term>;
  using Values = typename Tile::Values;
  static constexpr std::int64_t lanes = Tile::lanes;

  /// The bits from `first` to `end`, as far as they lie among the lowest `count`.
  KILN_INLINE static std::uint64_t bits_between(std::int64_t first, std::int64_t end, std::int64_t count) {
    const auto below = [count](std::int64_t bit) {
      return bit <= 0 ? 0 : ~std::uint64_t{0} >> (64 - (bit < count ? bit : count));
    };
    return below(end) & ~below(first);
  }

  /// The last tile ends with the last row, and overlaps the one before it.
  template <int step>
  static void planes(const Slide& slide) {
    const std::int64_t rows = slide.block.rows;
    for (std::int64_t plane = 0; plane < slide.block.batch; ++plane) {
      for (std::int64_t row = 0; row < rows;) {
        const bool is_tall = rows >= Slide::tile_rows && rows - row > Slide::least_rows;
        const std::int64_t height = is_tall ? Slide::tile_rows : Slide::least_rows;
        if (row + height > rows) row = rows - height;
        is_tall ? tiles<step, Slide::tile_rows>(slide, plane, row)
                : tiles<step, Slide::least_rows>(slide, plane, row);
        row += height;
      }
    }
  }

  template <int step, int rows>
  static void tiles(const Slide& slide, std::int64_t plane, std::int64_t row) {
    const BlockProduct& block = slide.block;
    const Byte* top = Tile::row_of(block.right, plane, row * step);
    const std::ptrdiff_t stride = block.right.stride;
    const std::uint64_t is_read =
        bits_between(slide.down.first - row * step, slide.down.end - row * step, Slide::most_spanned);
    for (std::int64_t column = 0; column < block.columns; column += lanes) {
      KILN_EACH(r, rows * step)
      KILN_EACH(line, step)
      __builtin_prefetch(top + (2 * rows * step + r) * stride + column * step * word_bytes +
                         line * Isa::width);
      Values sums[rows][1];
      KILN_EACH(r, rows) sums[r][0] = Tile::no_terms();
      for (std::int64_t across = 0; across < slide.across.taps; ++across) {
        const std::int64_t start = column * step + across * slide.across.dilation;
        Column taps{top + start * word_bytes,
                    Tile::row_of(block.left, plane, 0) + (Tile::has_left ? across * word_bytes : 0), is_read,
                    static_cast<std::uint32_t>(
                        bits_between(slide.across.first - start, slide.across.end - start, step * lanes))};
        std::int64_t left = slide.down.taps;
        if (slide.down.dilation == 1) {
          for (; left >= 5; left -= 5) add_taps<step, 5>(slide, taps, sums);
          if (left >= 3) add_taps<step, 3>(slide, taps, sums);
          if (left == 2) add_taps<step, 2>(slide, taps, sums);
          left = left % 3 % 2;
        }
        for (; left > 0; --left) add_taps<step, 1>(slide, taps, sums);
      }
      Tile::template finish<true>(block, plane, row, column, block.columns - column, sums);
    }
  }

  /// The taps of one column of the window that are still to come.
  struct Column {
    const Byte* source;
    const Byte* weights;
    /// A bit for each row from here down, and for each word of a row.
    std::uint64_t is_read;
    std::uint32_t mask;
  };

  template <int step, int count, int rows>
  KILN_INLINE static void add_taps(const Slide& slide, Column& taps, Values (&sums)[rows][1]) {
    const std::ptrdiff_t stride = slide.block.right.stride;
    const auto fill = Raw(L::splat(slide.fill));
    Values weights[count] = {};
    if constexpr (Tile::has_left) {
      KILN_EACH(tap, count)
      weights[tap] = Tile::repeated(taps.weights + tap * slide.across.taps * word_bytes);
      taps.weights += count * slide.across.taps * word_bytes;
    }
    const Byte* source = taps.source;
#pragma GCC unroll 32
    for (int line = 0; line < (rows - 1) * step + count; ++line, source += stride) {
      if (line % step >= count) continue;
      Raw values = fill;
      if ((taps.is_read >> line & 1U) != 0) [[likely]]
        values = step == 1 ? Panels::load_lanes(source, taps.mask, fill)
                           : Panels::load_even_lanes(source, taps.mask, fill);
      const Values terms = Tile::as_term(Values(values));
      KILN_EACH(tap, count) {
        const int r = (line - tap) / step;
        if (line >= tap && (line - tap) % step == 0 && r < rows)
          sums[r][0] = Tile::with_term(sums[r][0], weights[tap], terms);
      }
    }
    const std::int64_t passed = count == 1 ? slide.down.dilation : count;
    taps.source += passed * stride;
    taps.is_read >>= passed;
  }
};

}  // namespace kiln::cpu::product
