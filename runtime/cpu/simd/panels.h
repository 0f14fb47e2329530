// The microkernels that pack a factor's block into a panel.
#pragma once

#include "runtime/cpu/product/microkernels.h"
#include "runtime/cpu/simd/lanes.h"

namespace kiln::cpu::product {

template <typename Isa>
class VectorPanels {
  using L = Lanes<Isa>;
  using Raw = typename L::Raw;
  using Words = typename L::template Of<std::uint32_t>;
  static constexpr int lanes = Isa::width / word_bytes;
  static constexpr std::uint32_t every_lane = (1U << lanes) - 1;

 public:
  /// These two touch only the words whose bits are set.
  KILN_INLINE static Raw load_lanes(const Byte* place, std::uint32_t mask, Raw fill) {
    if constexpr (Isa::has_masks) return Isa::load_masked(place, mask, fill);
    return (mask & every_lane) == every_lane ? L::load(place) : gather(place, word_bytes, mask, fill);
  }
  KILN_INLINE static void store_lanes(Byte* place, std::uint32_t mask, Raw value) {
    if constexpr (Isa::has_masks) return Isa::store_masked(place, mask, value);
    KILN_EACH(i, lanes) {
      if ((mask >> i & 1U) != 0) L::write(place + i * word_bytes, Words(value)[i]);
    }
  }

  static void copy_pieces(const PieceCopy& copy) {
    const auto fill = Raw(L::splat(copy.fill));
    const std::ptrdiff_t step = copy.step;
    if (step == word_bytes)
      return each_piece(copy,
                        [=](const Byte* place, std::uint32_t mask) { return load_lanes(place, mask, fill); });
    if (step != 2 * word_bytes)
      return each_piece(
          copy, [=](const Byte* place, std::uint32_t mask) { return gather(place, step, mask, fill); });
    // The second vector ends with the last word that is taken.
    each_piece(copy, [=](const Byte* place, std::uint32_t mask) {
      return L::template permute<word_bytes, taken_lane>(
          load_lanes(place, mask, fill),
          load_lanes(place + (lanes - 1) * word_bytes, mask >> (lanes - 1), fill));
    });
  }

  template <typename Narrow>
  static void pack_rows(const Narrowing& given) {
    const Narrowing rows = given;
    for (std::int64_t row = 0; row < rows.lines; ++row) {
      const Byte* source = rows.source.start + row * rows.source.stride;
      Byte* target = rows.target.start + row * rows.target.stride;
      const std::uint32_t shift = rows.shifts[row];
      Words totals{};
      for (std::int64_t k = 0; k < rows.depth; k += lanes) {
        const auto is_inside = Words(L::template numbers<std::uint32_t>() < std::uint32_t(rows.depth - k));
        const Words values = Words(L::load(source + k * word_bytes)) & is_inside;
        totals += values;
        L::write(
            target + k * sizeof(Narrow),
            __builtin_convertvector((values + shift) & is_inside, Vector<Narrow, lanes * sizeof(Narrow)>));
      }
      std::uint32_t total = 0;
      KILN_EACH(i, lanes) total += totals[i];
      rows.totals[row] = total;
    }
  }

  /// Steps past the depth meet zeros in the rows, so any value will do for them.
  template <typename Narrow>
  static void pack_columns(const Narrowing& given) {
    constexpr int group = word_bytes / sizeof(Narrow);
    constexpr std::uint32_t bits = 8 * sizeof(Narrow);
    const Narrowing columns = given;
    auto* totals = reinterpret_cast<Byte*>(columns.totals);
    const auto* shifts = reinterpret_cast<const Byte*>(columns.shifts);
    Byte* target = columns.target.start;
    for (std::int64_t k = 0; k < columns.depth; k += group, target += columns.target.stride) {
      for (std::int64_t at = 0; at < columns.lines * word_bytes; at += Isa::width) {
        const auto shift = Words(L::load(shifts + at));
        Words total = k == 0 ? Words{} : Words(L::load(totals + at));
        Words packed{};
        KILN_EACH(i, group) {
          if (k + i >= columns.depth) continue;
          const auto values = Words(L::load(columns.source.start + columns.offsets[k + i] + at));
          total += values;
          packed |= ((values + shift) & ((1U << bits) - 1)) << (i * bits);
        }
        L::write(totals + at, total);
        L::write(target + at, packed);
      }
    }
  }

 private:
  static constexpr std::size_t taken_lane(std::size_t lane) { return 2 * lane + (2 * lane < lanes ? 0 : 1); }

  KILN_INLINE static Raw gather(const Byte* place, std::ptrdiff_t step, std::uint32_t mask, Raw fill) {
    auto words = Words(fill);
    KILN_EACH(i, lanes) {
      if ((mask >> i & 1U) != 0) words[i] = L::template read<std::uint32_t>(place + i * step);
    }
    return Raw(words);
  }

  template <typename Load>
  KILN_INLINE static void each_piece(const PieceCopy& given, Load load) {
    const PieceCopy copy = given;
    for (std::int64_t step = 0; step < copy.batch; ++step) {
      const Byte* source = copy.source.start + step * copy.source.batch_stride;
      Byte* target = copy.target.start + step * copy.target.batch_stride;
      for (std::int64_t row = 0; row < copy.rows; ++row) {
        for (const Piece* piece = copy.pieces; piece < copy.pieces + copy.count; ++piece)
          L::write(target + piece->target, load(source + piece->source, piece->mask));
        source += copy.source.stride;
        target += copy.target.stride;
      }
    }
  }
};

}  // namespace kiln::cpu::product
