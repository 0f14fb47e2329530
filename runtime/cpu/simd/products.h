// Block products: a tile of sums stays in registers while it runs through the depth.
#pragma once

#include "runtime/cpu/simd/panels.h"

namespace kiln::cpu::product {

/// What a step of the depth does to a sum.
enum class Term : std::uint8_t { product, packed_product, sum, maximum };

template <typename Isa, Stored stored, Term term = Term::product>
class VectorProducts {
 public:
  static constexpr std::int64_t lanes = Isa::width / word_bytes;
  static constexpr bool is_narrow = stored != Stored::f32 && stored != Stored::i32;
  static constexpr bool has_left = term == Term::product || term == Term::packed_product;
  /// Narrow columns are read where they lie, which only few rows do.
  static constexpr int tallest = !has_left ? 1 : is_narrow || Isa::registers < 16 ? 4 : 6;

  /// Each row takes a register for each vector, as does the step's own row of columns.
  static constexpr int widest(int rows) {
    const int fitting = (Isa::registers - 1) / (rows + 1);
    return fitting < 4 ? fitting : 4;
  }

  static void outer_products(const BlockProduct& block) {
    const std::int64_t row_tiles = (block.rows + tallest - 1) / tallest;
    const int rows = static_cast<int>(block.rows / row_tiles);
    const std::int64_t taller = block.rows - rows * row_tiles;
    const Strip strips[2] = {strip_of(block, rows), strip_of(block, taller > 0 ? rows + 1 : rows)};
    for (std::int64_t step = 0; step < block.batch; ++step) {
      for (std::int64_t tile = 0, row = 0; tile < row_tiles; row += rows + (tile++ < taller ? 1 : 0)) {
        const Strip& strip = strips[tile < taller ? 1 : 0];
        if (strip.border > 0) strip.wide(block, step, row, 0, strip.border);
        if (strip.border < block.columns) strip.narrow(block, step, row, strip.border, block.columns);
      }
    }
  }

  static void dot_products(const BlockProduct& block) {
    constexpr int most = Isa::registers > 16 ? 4 : 2;
    for (std::int64_t step = 0; step < block.batch; ++step) {
      for (std::int64_t column = 0; column < block.columns; column += dot_columns) {
        std::int64_t row = 0;
        for (; row + most <= block.rows; row += most) dots<most>(block, step, row, column);
        if constexpr (most > 2) {
          if (block.rows - row == 3) dots<3>(block, step, row, column);
          if (block.rows - row == 2) dots<2>(block, step, row, column);
        }
        if (block.rows - row == 1) dots<1>(block, step, row, column);
      }
    }
  }

 private:
  using L = Lanes<Isa>;
  using Panels = VectorPanels<Isa>;
  using Raw = typename L::Raw;
  using Words = typename L::template Of<std::uint32_t>;
  static constexpr bool is_float = stored < Stored::i32;
  static constexpr bool has_zero_points = stored > Stored::i32;
  static constexpr std::int64_t size = !is_narrow ? word_bytes : is_float ? 2 : 1;
  static constexpr int dot_columns = 4;
  using Lane = std::conditional_t<is_float, float, std::uint32_t>;
  using Values = typename L::template Of<Lane>;

  /// Computes the tiles of some rows, from one column to another.
  using Tiles = void (*)(const BlockProduct& block, std::int64_t step, std::int64_t row, std::int64_t first,
                         std::int64_t end);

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
    if constexpr (vectors < widest(rows)) {
      constexpr int next = has_every_width ? vectors + 1 : widest(rows);
      if (wanted_vectors > vectors) return tiles_for<rows, next>(wanted_rows, wanted_vectors);
    }
    return tiles<rows, vectors>;
  }

  /// A tile of one vector waits for its own results, so the vectors are shared out evenly if they can be.
  static Strip strip_of(const BlockProduct& block, int rows) {
    const std::int64_t vectors = (block.columns + lanes - 1) / lanes;
    const std::int64_t most = widest(rows);
    if (!has_every_width) return {tiles_for(rows, most), tiles_for(rows, 1), vectors / most * most * lanes};
    const std::int64_t count = (vectors + most - 1) / most;
    const std::int64_t least = vectors / count;
    return {tiles_for(rows, least + 1), tiles_for(rows, least), vectors % count * (least + 1) * lanes};
  }

  KILN_INLINE static Byte* row_of(const Matrix& matrix, std::int64_t step, std::int64_t row) {
    return matrix.start + step * matrix.batch_stride + row * matrix.stride;
  }
  KILN_INLINE static Values repeated(const Byte* place) { return L::splat(L::template read<Lane>(place)); }

  KILN_INLINE static Values load(const Byte* place) {
    if constexpr (stored == Stored::f16) return Isa::load_f16(place);
    if constexpr (stored == Stored::bf16)
      return Values(Words(L::template load_widened<std::uint16_t, word_bytes>(place)) << 16U);
    if constexpr (stored == Stored::u8) return Values(L::template load_widened<Byte, word_bytes>(place));
    if constexpr (stored == Stored::i8)
      return Values(L::template load_widened<std::int8_t, word_bytes>(place));
    if constexpr (!is_narrow) return Values(L::load(place));
  }

  KILN_INLINE static Values with_term(Values sum, Values left, Values right) {
    if constexpr (term == Term::packed_product)
      return Values(Isa::add_products(Raw(sum), Raw(left), Raw(right)));
    if constexpr (term == Term::sum) return sum + right;
    if constexpr (term == Term::maximum) return Isa::max(sum, right);
    if constexpr (term == Term::product && is_float) return Isa::fma(right, left, sum);
    if constexpr (term == Term::product && !is_float) return sum + left * right;
  }

  KILN_INLINE static void take_turn(Lookahead& ahead) {
    std::int64_t done = ahead.done;
    for (std::int64_t left = ahead.pace; left > 0 && ahead.runs > 0; --left) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie outside the tensor.
      __builtin_prefetch(reinterpret_cast<const void*>(ahead.start + done), 0, 2);
      done += 64;
      if (done < ahead.run_bytes) continue;
      done = 0;
      ahead.start += ahead.stride;
      --ahead.runs;
    }
    ahead.done = done;
  }

  template <int rows, int vectors>
  static void tiles(const BlockProduct& block, std::int64_t step, std::int64_t row, std::int64_t first,
                    std::int64_t end) {
    const Byte* left = row_of(block.left, step, row);
    const std::ptrdiff_t stride = block.left.stride;
    const std::int64_t depth = block.depth;
    const std::int64_t* offsets = block.offsets;
    for (std::int64_t column = first; column < end; column += vectors * lanes) {
      const Byte* right = row_of(block.right, step, 0) + column * size;
      Values zero_points[vectors];
      Values sums[rows][vectors];
      KILN_EACH(v, vectors) {
        if constexpr (has_zero_points)
          zero_points[v] =
              Values(L::load(row_of(block.zero_points, step, 0) + (column + v * lanes) * word_bytes));
        KILN_EACH(r, rows)
        sums[r][v] = term == Term::maximum ? Values(L::splat(-__builtin_inff())) : Values{};
      }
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
          Values columns[vectors];
          KILN_EACH(v, vectors) {
            columns[v] = load(line + v * lanes * size);
            if constexpr (has_zero_points) columns[v] -= zero_points[v];
          }
          KILN_EACH(r, rows) {
            const Values factor = has_left ? repeated(left + r * stride + k * word_bytes) : Values{};
            KILN_EACH(v, vectors) sums[r][v] = with_term(sums[r][v], factor, columns[v]);
          }
        } while (++k < pause);
      } while (k < depth);
      finish(block, step, row, column, sums);
    }
  }

  template <TileStep::Kind kind, int rows, int vectors>
  KILN_INLINE static void apply(Values (&sums)[rows][vectors], const Byte* numbers, std::ptrdiff_t stride) {
    using enum TileStep::Kind;
    KILN_EACH(r, rows) {
      const Values number = repeated(numbers + r * stride);
      KILN_EACH(v, vectors) {
        Values& sum = sums[r][v];
        if constexpr (kind == add) sum += number;
        if constexpr (kind == scale) sum = has_left ? sum * number : sum / number;
        if constexpr (kind == at_least) sum = sum <= number ? number : sum;
        if constexpr (kind == at_most) sum = sum > number ? number : sum;
      }
    }
  }

  template <int rows, int vectors>
  KILN_INLINE static void finish(const BlockProduct& block, std::int64_t step, std::int64_t row,
                                 std::int64_t column, Values (&sums)[rows][vectors]) {
    using Kind = TileStep::Kind;
    const std::int64_t last_lanes = block.columns - column - (vectors - 1) * lanes;
    const std::uint32_t mask = (1U << (last_lanes < lanes ? last_lanes : lanes)) - 1;
    for (int number = 0; number < block.step_count; ++number) {
      const TileStep& next = block.steps[number];
      const Byte* operand = row_of(next.operand, step, row);
      const std::ptrdiff_t stride = next.operand.stride;
      if (!is_float || next.kind == Kind::add_matrix) {
        operand += column * word_bytes;
        KILN_EACH(r, rows) {
          KILN_EACH(v, vectors) {
            const Byte* place = operand + r * stride + v * Isa::width;
            if constexpr (is_float) {
              sums[r][v] += Values(v + 1 < vectors ? L::load(place) : Panels::load_lanes(place, mask, Raw{}));
            } else {
              sums[r][v] += Values(L::load(place));
            }
          }
        }
        continue;
      }
      if constexpr (is_float) {
        switch (next.kind) {
          case Kind::add: apply<Kind::add>(sums, operand, stride); break;
          case Kind::at_least: apply<Kind::at_least>(sums, operand, stride); break;
          case Kind::at_most: apply<Kind::at_most>(sums, operand, stride); break;
          default: apply<Kind::scale>(sums, operand, stride);
        }
      }
    }
    Byte* target = row_of(block.target, step, row) + column * word_bytes;
    const std::ptrdiff_t stride = block.target.stride;
    KILN_EACH(r, rows) KILN_EACH(v, vectors - 1) L::write(target + r * stride + v * Isa::width, sums[r][v]);
    target += (vectors - 1) * Isa::width;
    if constexpr (is_float) {
      if (last_lanes < lanes) {
        KILN_EACH(r, rows) Panels::store_lanes(target + r * stride, mask, Raw(sums[r][vectors - 1]));
        return;
      }
    }
    KILN_EACH(r, rows) L::write(target + r * stride, sums[r][vectors - 1]);
  }

  template <std::size_t bytes>
  KILN_INLINE static Lane total_of(Vector<Lane, bytes> values) {
    if constexpr (bytes == 2 * word_bytes) {
      return values[0] + values[1];
    } else {
      Vector<Lane, bytes / 2> halves[2];
      __builtin_memcpy(halves, &values, bytes);
      return total_of<bytes / 2>(halves[0] + halves[1]);
    }
  }

  /// The last vector overlaps the one before it. Past the last column, that one is read again.
  template <int rows>
  static void dots(const BlockProduct& block, std::int64_t step, std::int64_t row, std::int64_t column) {
    const Byte* left = row_of(block.left, step, row);
    const std::ptrdiff_t stride = block.left.stride;
    const Byte* lines[dot_columns];
    Values zero_points[dot_columns];
    Values sums[rows][dot_columns] = {};
    KILN_EACH(c, dot_columns) {
      const std::int64_t own = column + c < block.columns ? column + c : block.columns - 1;
      lines[c] = row_of(block.right, step, own);
      if constexpr (has_zero_points)
        zero_points[c] = repeated(row_of(block.zero_points, step, 0) + own * word_bytes);
    }
    const std::ptrdiff_t next = dot_columns * block.right.stride;
    const auto add_vector = [&](std::int64_t k, Words kept) KILN_INLINE {
      Values factors[rows];
      KILN_EACH(r, rows) factors[r] = Values(Words(L::load(left + r * stride + k * word_bytes)) & kept);
      KILN_EACH(c, dot_columns) {
        Values values = load(lines[c] + k * size);
        if constexpr (has_zero_points) values -= zero_points[c];
        KILN_EACH(r, rows) sums[r][c] = with_term(sums[r][c], factors[r], Values(Words(values) & kept));
      }
    };
    const std::int64_t depth = block.depth;
    for (std::int64_t k = 0; k + lanes <= depth; k += lanes) {
      if (k * size % 64 == 0) KILN_EACH(c, dot_columns) __builtin_prefetch(lines[c] + k * size + next, 0, 2);
      add_vector(k, ~Words{});
    }
    if (depth % lanes != 0)
      add_vector(depth - lanes,
                 Words(L::template numbers<std::uint32_t>() >= std::uint32_t(lanes - depth % lanes)));
    KILN_EACH(r, rows) {
      KILN_EACH(c, dot_columns) {
        if (column + c >= block.columns) continue;
        const std::int64_t at = (column + c) * word_bytes;
        Lane total = total_of<Isa::width>(sums[r][c]);
        if (block.step_count > 0)
          total += L::template read<Lane>(row_of(block.steps[0].operand, step, row + r) + at);
        L::write(row_of(block.target, step, row + r) + at, total);
      }
    }
  }
};

template <typename Isa>
constexpr ProductKernels product_kernels(std::int64_t panel_bytes) {
  using Floats = VectorProducts<Isa, Stored::f32>;
  return [=]<Stored... types>()->ProductKernels {
    return {Floats::lanes,
            Floats::tallest,
            Floats::widest(Floats::tallest),
            panel_bytes,
            {VectorProducts<Isa, types>::outer_products...},
            {VectorProducts<Isa, types>::dot_products...},
            VectorProducts<Isa, Stored::f32, Term::sum>::outer_products,
            VectorProducts<Isa, Stored::f32, Term::maximum>::outer_products,
            VectorPanels<Isa>::copy_pieces};
  }
  .template operator()<Stored::f32, Stored::f16, Stored::bf16, Stored::i32, Stored::u8, Stored::i8>();
}

/// `Isa::add_products` multiplies integers of this type, and adds those of each word to its sum.
template <typename Isa, typename Narrow>
constexpr PackedKernels packed_kernels(bool has_unsigned_columns) {
  return {word_bytes / sizeof(Narrow), has_unsigned_columns, VectorPanels<Isa>::template pack_rows<Narrow>,
          VectorPanels<Isa>::template pack_columns<Narrow>,
          VectorProducts<Isa, Stored::i32, Term::packed_product>::outer_products};
}

}  // namespace kiln::cpu::product
