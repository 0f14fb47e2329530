// Block products: a tile of sums stays in registers while it runs through the depth.
#pragma once

#include "runtime/cpu/simd/levels.h"
#include "runtime/cpu/simd/sliding.h"
#include "runtime/cpu/simd/softmax.h"

namespace kiln::cpu::product {

/// The vectors of a tile. Each row takes a register for each, as does the step's own row of columns.
template <typename Isa>
constexpr int widest(int rows) {
  return (Isa::registers - 1) / (rows + 1) < 4 ? (Isa::registers - 1) / (rows + 1) : 4;
}

template <typename Isa, Stored stored, Term term = Term::product>
class VectorProducts {
  static constexpr bool is_float = stored < Stored::i32;
  using Tile = VectorTile<Isa, is_float, term>;

 public:
  static constexpr std::int64_t lanes = Tile::lanes;
  static constexpr bool is_narrow = stored != Stored::f32 && stored != Stored::i32;
  /// Narrow columns are read where they lie, which only few rows do.
  static constexpr int tallest = !Tile::has_left ? 1 : is_narrow ? 4 : Isa::tile_rows;

  static void outer_products(const BlockProduct& block) {
    // Bands of equal tiles. The last rows make a short tile, or two with those of a whole one if they are
    // very few.
    const std::int64_t rows = block.rows;
    const bool splits = rows > tallest && tallest > 2 && (rows - 1) % tallest < 2;
    const std::int64_t whole = rows / tallest - (splits ? 1 : 0);
    const auto rest = static_cast<int>(rows - whole * tallest);
    const int heights[3] = {tallest, splits ? rest - rest / 2 : rest, splits ? rest / 2 : 0};
    const std::int64_t counts[3] = {whole, heights[1] > 0, heights[2] > 0};
    Strip strips[3];
    for (int band = 0; band < 3; ++band) {
      if (counts[band] > 0) strips[band] = strip_of(block, heights[band]);
    }
    for (std::int64_t step = 0; step < block.batch; ++step) {
      std::int64_t row = 0;
      for (int band = 0; band < 3; ++band) {
        const Strip& strip = strips[band];
        for (std::int64_t left = counts[band]; left > 0; --left, row += heights[band]) {
          if (strip.border > 0) strip.wide(block, step, row, 0, strip.border);
          if (strip.border < block.columns) strip.narrow(block, step, row, strip.border, block.columns);
        }
      }
    }
  }

  static void dot_products(const BlockProduct& block) {
    const std::int64_t tiles = (block.rows + tallest_dots - 1) / tallest_dots;
    const std::int64_t least = block.rows / tiles;
    const std::int64_t taller = block.rows % tiles;
    const Dots kernels[2] = {dots_for(least), dots_for(least + 1)};
    for (std::int64_t step = 0; step < block.batch; ++step) {
      for (std::int64_t column = 0; column < block.columns; column += dot_columns) {
        for (std::int64_t tile = 0, row = 0; tile < tiles; row += least + (tile++ < taller ? 1 : 0))
          kernels[tile < taller ? 1 : 0](block, step, row, column);
      }
    }
  }

 private:
  using L = Lanes<Isa>;
  using Raw = typename L::Raw;
  using Words = typename L::template Of<std::uint32_t>;
  static constexpr bool has_zero_points = stored > Stored::i32;
  static constexpr std::int64_t size = !is_narrow ? word_bytes : is_float ? 2 : 1;
  static constexpr int dot_columns = Tile::dot_columns;
  static constexpr std::ptrdiff_t stream_distance = 512;
  static constexpr int tallest_dots = Isa::registers <= 16                           ? 2
                                      : stored == Stored::f32 && Isa::tile_rows == 6 ? 6
                                                                                     : 4;
  using Values = typename Tile::Values;

  /// Computes the tiles of some rows, from one column to another.
  using Tiles = void (*)(const BlockProduct& block, std::int64_t step, std::int64_t row, std::int64_t first,
                         std::int64_t end);

  using Dots = void (*)(const BlockProduct& block, std::int64_t step, std::int64_t row, std::int64_t column);

  template <int rows = 1>
  static Dots dots_for(std::int64_t wanted_rows) {
    if constexpr (rows < tallest_dots) {
      if (wanted_rows > rows) return dots_for<rows + 1>(wanted_rows);
    }
    return dots<rows>;
  }

  /// Wide tiles up to the border, and narrower ones after it.
  struct Strip {
    Tiles wide;
    Tiles narrow;
    std::int64_t border;
  };

  /// Only f32 is worth the compile time of every width.
  static constexpr bool has_every_width = stored == Stored::f32;

  template <int rows = 1, int vectors = 1>
  static Tiles tiles_for(int wanted_rows, std::int64_t wanted_vectors) {
    if constexpr (rows < tallest && vectors == 1) {
      if (wanted_rows > rows) return tiles_for<rows + 1>(wanted_rows, wanted_vectors);
    }
    if constexpr (vectors < widest<Isa>(rows)) {
      constexpr int next = has_every_width ? vectors + 1 : widest<Isa>(rows);
      if (wanted_vectors > vectors) return tiles_for<rows, next>(wanted_rows, wanted_vectors);
    }
    return tiles<rows, vectors>;
  }

  /// A tile of one vector waits for its own results, so the vectors are shared out evenly if they can be.
  static Strip strip_of(const BlockProduct& block, int rows) {
    const std::int64_t vectors = (block.columns + lanes - 1) / lanes;
    const std::int64_t most = widest<Isa>(rows);
    if (!has_every_width) return {tiles_for(rows, most), tiles_for(rows, 1), vectors / most * most * lanes};
    const std::int64_t count = (vectors + most - 1) / most;
    const std::int64_t least = vectors / count;
    return {tiles_for(rows, least + 1), tiles_for(rows, least), vectors % count * (least + 1) * lanes};
  }

  KILN_INLINE static Values load(const Byte* place) {
    if constexpr (stored == Stored::f16) return Isa::load_f16(place);
    if constexpr (stored == Stored::bf16)
      return Values(Words(L::template load_widened<std::uint16_t, word_bytes>(place)) << 16U);
    if constexpr (stored == Stored::u8) return Values(L::template load_widened<Byte, word_bytes>(place));
    if constexpr (stored == Stored::i8)
      return Values(L::template load_widened<std::int8_t, word_bytes>(place));
    if constexpr (!is_narrow) return Values(L::load(place));
  }

  KILN_INLINE static void take_turn(Lookahead& ahead) {
    Lookahead own = ahead;
    for (std::int64_t left = own.pace; left > 0 && own.runs > 0; --left) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie outside the tensor.
      __builtin_prefetch(reinterpret_cast<const void*>(own.start + own.done), 0, 2);
      own.done += 64;
      if (own.done >= own.run_bytes)
        own = {own.start + own.stride, own.stride, own.runs - 1, own.run_bytes, 0, own.pace};
    }
    ahead.start = own.start;
    ahead.runs = own.runs;
    ahead.done = own.done;
  }

  template <int rows, int vectors>
  static void tiles(const BlockProduct& block, std::int64_t step, std::int64_t row, std::int64_t first,
                    std::int64_t end) {
    const Byte* left = Tile::row_of(block.left, step, row);
    const std::ptrdiff_t stride = block.left.stride;
    const std::int64_t depth = block.depth;
    const std::int64_t* offsets = block.offsets;
    for (std::int64_t column = first; column < end; column += vectors * lanes) {
      const Byte* right = Tile::row_of(block.right, step, 0) + column * size;
      Values zero_points[vectors];
      Values sums[rows][vectors];
      KILN_EACH(v, vectors) {
        if constexpr (has_zero_points)
          zero_points[v] =
              Values(L::load(Tile::row_of(block.zero_points, step, 0) + (column + v * lanes) * word_bytes));
        KILN_EACH(r, rows) sums[r][v] = Tile::no_terms();
      }
      if constexpr (rows > 1) Tile::prefetch_ends(block, step, row, column, rows, vectors);
      // The first tile of rows fetches for all. Past the last column come the next box's first.
      std::ptrdiff_t ahead = row == 0 && block.next_box != 0 ? stream_distance : 0;
      if (ahead != 0 && column * size + ahead >= block.columns * size)
        ahead += block.next_box - block.columns * size;
      std::int64_t k = 0;
      do {
        std::int64_t pause = depth;
        if constexpr (rows > 1) {
          if (k + Lookahead::steps_a_turn < depth) pause = k + Lookahead::steps_a_turn;
          KILN_EACH(r, rows) __builtin_prefetch(left + (rows + r) * stride + k * word_bytes, 0, 2);
        }
        if (block.lookahead != nullptr) take_turn(*block.lookahead);
        do {
          const Byte* line = right + offsets[k];
          if (ahead != 0)
            KILN_EACH(i, (vectors * lanes * size + 63) / 64) __builtin_prefetch(line + ahead + 64 * i);
          Values columns[vectors];
          KILN_EACH(v, vectors) {
            columns[v] = Tile::as_term(load(line + v * lanes * size));
            if constexpr (has_zero_points) columns[v] -= zero_points[v];
          }
          KILN_EACH(r, rows) {
            const Values factor =
                Tile::has_left ? Tile::repeated(left + r * stride + k * word_bytes) : Values{};
            KILN_EACH(v, vectors) sums[r][v] = Tile::with_term(sums[r][v], factor, columns[v]);
          }
        } while (++k < pause);
      } while (k < depth);
      Tile::template finish<is_float>(block, step, row, column, block.columns - column, sums);
    }
  }

  /// The last vector overlaps the one before it. Past the last column, that one is read again.
  template <int rows>
  static void dots(const BlockProduct& block, std::int64_t step, std::int64_t row, std::int64_t column) {
    const Byte* left = Tile::row_of(block.left, step, row);
    const std::ptrdiff_t stride = block.left.stride;
    const Byte* lines[dot_columns];
    Values zero_points[dot_columns];
    Values sums[rows][dot_columns] = {};
    KILN_EACH(c, dot_columns) {
      const std::int64_t own = column + c < block.columns ? column + c : block.columns - 1;
      lines[c] = Tile::row_of(block.right, step, own);
      if constexpr (has_zero_points)
        zero_points[c] = Tile::repeated(Tile::row_of(block.zero_points, step, 0) + own * word_bytes);
    }
    const auto add_vector = [&](std::int64_t k, Words kept) KILN_INLINE {
      Values columns[dot_columns];
      KILN_EACH(c, dot_columns) {
        columns[c] = load(lines[c] + k * size);
        if constexpr (has_zero_points) columns[c] -= zero_points[c];
      }
      KILN_EACH(r, rows) {
        const auto factors = Values(Words(L::load(left + r * stride + k * word_bytes)) & kept);
        KILN_EACH(c, dot_columns)
        sums[r][c] = Tile::with_term(sums[r][c], factors, Values(Words(columns[c]) & kept));
      }
    };
    const std::int64_t depth = block.depth;
    for (std::int64_t k = 0; k + lanes <= depth; k += lanes) add_vector(k, ~Words{});
    if (depth % lanes != 0)
      add_vector(depth - lanes,
                 Words(L::template numbers<std::uint32_t>() >= std::uint32_t(lanes - depth % lanes)));
    Values totals[rows][1];
    KILN_EACH(r, rows) totals[r][0] = Tile::totals_of(sums[r]);
    Tile::template finish<true>(block, step, row, column,
                                block.columns - column < dot_columns ? block.columns - column : dot_columns,
                                totals);
  }
};

template <typename Isa>
constexpr ProductKernels product_kernels(std::int64_t panel_bytes) {
  using Floats = VectorProducts<Isa, Stored::f32>;
  return [=]<Stored... types>()->ProductKernels {
    return {Floats::lanes,
            Floats::tallest,
            widest<Isa>(Floats::tallest),
            panel_bytes,
            {VectorProducts<Isa, types>::outer_products...},
            {VectorProducts<Isa, types>::dot_products...},
            {VectorLevels<Isa, Level::u4>::dot_products, VectorLevels<Isa, Level::u8>::dot_products,
             VectorLevels<Isa, Level::i8>::dot_products},
            {VectorLevels<Isa, Level::u4>::unpack, VectorLevels<Isa, Level::u8>::unpack,
             VectorLevels<Isa, Level::i8>::unpack},
            VectorProducts<Isa, Stored::f32, Term::sum>::outer_products,
            VectorProducts<Isa, Stored::f32, Term::maximum>::outer_products,
            {VectorSliding<Isa, Term::product>::slide, VectorSliding<Isa, Term::sum>::slide,
             VectorSliding<Isa, Term::maximum>::slide},
            VectorPanels<Isa>::copy_pieces,
            VectorSoftmax<Isa>::weigh,
            VectorSoftmax<Isa>::widen_f16,
            VectorSoftmax<Isa>::narrow};
  }
  .template operator()<Stored::f32, Stored::f16, Stored::bf16, Stored::i32, Stored::u8, Stored::i8>();
}

/// `Isa::add_products` multiplies integers of this type, and adds those of each word to its sum.
template <typename Isa, typename Narrow>
constexpr PackedKernels packed_kernels(bool has_unsigned_columns) {
  return {word_bytes / sizeof(Narrow),
          has_unsigned_columns,
          VectorPanels<Isa>::template pack_rows<Narrow>,
          VectorPanels<Isa>::template pack_columns<Narrow>,
          VectorPanels<Isa>::template pack_bytes<Narrow>,
          VectorProducts<Isa, Stored::i32, Term::packed_product>::outer_products};
}

}  // namespace kiln::cpu::product
