// A tile of sums in registers, from its start to its store.
#pragma once

#include "runtime/cpu/simd/panels.h"

namespace kiln::cpu::product {

template <typename Isa, bool is_float, Term term>
class VectorTile {
  using L = Lanes<Isa>;
  using Panels = VectorPanels<Isa>;
  using Raw = typename L::Raw;

 public:
  using Lane = std::conditional_t<is_float, float, std::uint32_t>;
  using Values = typename L::template Of<Lane>;
  static constexpr std::int64_t lanes = Isa::width / word_bytes;
  /// The dot products that a row takes at once.
  static constexpr int dot_columns = 4;
  static constexpr bool has_left = term == Term::product || term == Term::packed_product;

  KILN_INLINE static Byte* row_of(const Matrix& matrix, std::int64_t step, std::int64_t row) {
    return matrix.start + step * matrix.batch_stride + row * matrix.stride;
  }
  KILN_INLINE static Values repeated(const Byte* place) { return L::splat(L::template read<Lane>(place)); }

  KILN_INLINE static Values as_term(Values values) {
    if constexpr (compares_keys) return Values(Words(flip_negatives(Ints(values))) - nan_codes);
    return values;
  }
  KILN_INLINE static Values no_terms() {
    return term == Term::maximum ? as_term(Values(L::splat(-__builtin_inff()))) : Values{};
  }

  KILN_INLINE static Values with_term(Values sum, Values left, Values right) {
    if constexpr (term == Term::packed_product)
      return Values(Isa::add_products(Raw(sum), Raw(left), Raw(right)));
    if constexpr (term == Term::sum) return sum + right;
    if constexpr (compares_keys) return Values(L::template max<std::int32_t>(Raw(sum), Raw(right)));
    if constexpr (term == Term::maximum && !compares_keys) return Isa::max(sum, right);
    if constexpr (term == Term::product && is_float) return Isa::fma(right, left, sum);
    if constexpr (term == Term::product && !is_float) return sum + left * right;
  }

  /// Fetches what `finish` will add and overwrite, which a short sum would else wait for.
  [[gnu::noinline]] static void prefetch_ends(const BlockProduct& block, std::int64_t step, std::int64_t row,
                                              std::int64_t column, int rows, int vectors) {
    for (int number = -1; number < block.step_count; ++number) {
      if (number >= 0 && block.steps[number].kind != TileStep::Kind::add_matrix) continue;
      const Matrix& matrix = number < 0 ? block.target : block.steps[number].operand;
      for (int r = 0; r < rows; ++r) {
        const Byte* start = row_of(matrix, step, row + r) + column * word_bytes;
        for (std::size_t at = 0; at < vectors * Isa::width; at += 64) __builtin_prefetch(start + at, 0, 2);
      }
    }
    // The compiler would else drop the call, as one that has no effect.
    asm volatile("");
  }

  /// The sum of each vector's lanes, in the first four lanes.
  KILN_INLINE static Values totals_of(const Values (&sums)[dot_columns]) {
    Values totals =
        halved<lanes / 4>(halved<lanes / 2>(sums[0], sums[1]), halved<lanes / 2>(sums[2], sums[3]));
    if constexpr (lanes > 8) totals = halved<2>(totals, totals);
    if constexpr (lanes > 4) totals = halved<1>(totals, totals);
    return totals;
  }

  /// Takes the sums through the block's steps, and stores them. If it `masks`, it keeps to `count` columns.
  template <bool masks, int rows, int vectors>
  KILN_INLINE static void finish(const BlockProduct& block, std::int64_t step, std::int64_t row,
                                 std::int64_t column, std::int64_t count, Values (&sums)[rows][vectors]) {
    using Kind = TileStep::Kind;
    if constexpr (compares_keys) {
      KILN_EACH(r, rows)
      KILN_EACH(v, vectors) sums[r][v] = Values(flip_negatives(Ints(Words(sums[r][v]) + nan_codes)));
    }
    const std::int64_t last_lanes = count - (vectors - 1) * lanes;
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
            if constexpr (masks) {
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
    if constexpr (masks) {
      if (last_lanes < lanes) {
        KILN_EACH(r, rows) Panels::store_lanes(target + r * stride, mask, Raw(sums[r][vectors - 1]));
        return;
      }
    }
    KILN_EACH(r, rows) L::write(target + r * stride, sums[r][vectors - 1]);
  }

 private:
  using Ints = typename L::template Of<std::int32_t>;
  using Words = typename L::template Of<std::uint32_t>;

  /// Maxima run on integers in the floats' order, less this, which wraps the negative NaNs around to the top.
  static constexpr std::uint32_t nan_codes = 0x7FFFFF;
  static constexpr bool compares_keys = term == Term::maximum && !Isa::has_float_max;

  template <std::size_t half, bool is_upper>
  static constexpr std::size_t half_lane(std::size_t lane) {
    return (lane / half * 2 * half + lane % half + (is_upper ? half : 0)) % (2 * lanes);
  }

  /// Adds the halves of each run of lanes. Those of `a` come first in the result.
  template <std::size_t half>
  KILN_INLINE static Values halved(Values a, Values b) {
    return Values(L::template permute<word_bytes, half_lane<half, false>>(Raw(a), Raw(b))) +
           Values(L::template permute<word_bytes, half_lane<half, true>>(Raw(a), Raw(b)));
  }

  KILN_INLINE static Ints flip_negatives(Ints bits) { return bits ^ (bits >> 31 & INT32_MAX); }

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
};

}  // namespace kiln::cpu::product
