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
    if ((mask & every_lane) == every_lane) return L::load(place);
    auto words = Words(fill);
    KILN_EACH(i, lanes) {
      if ((mask >> i & 1U) != 0) words[i] = L::template read<std::uint32_t>(place + i * word_bytes);
    }
    return Raw(words);
  }
  KILN_INLINE static void store_lanes(Byte* place, std::uint32_t mask, Raw value) {
    if constexpr (Isa::has_masks) return Isa::store_masked(place, mask, value);
    KILN_EACH(i, lanes) {
      if ((mask >> i & 1U) != 0) L::write(place + i * word_bytes, Words(value)[i]);
    }
  }

  /// Every second word. The mask has a bit for each word up to the last of those.
  KILN_INLINE static Raw load_even_lanes(const Byte* place, std::uint32_t mask, Raw fill) {
    return L::template permute<word_bytes, taken_lane>(
        load_lanes(place, mask, fill),
        load_lanes(place + (lanes - 1) * word_bytes, mask >> (lanes - 1), fill));
  }

  static void copy_pieces(const PieceCopy& copy) {
    if (copy.step == word_bytes) return each_piece<1>(copy);
    copy.step == 2 * word_bytes ? each_piece<2>(copy) : each_piece<0>(copy);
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

  template <typename Narrow>
  static void pack_bytes(const ByteNarrowing& given) {
    constexpr std::int64_t count = Isa::width / sizeof(Narrow);
    using Bytes = Vector<Byte, count>;
    using Narrows = Vector<Narrow, Isa::width>;
    const Narrowing rows = given.rows;
    // In between, each value counts from the lowest of its type.
    const Byte flip = given.is_source_signed ? 0x80 : 0;
    const Narrow zero = given.is_target_signed ? 0x80 : 0;
    const std::int64_t whole = rows.depth / count * count;
    for (std::int64_t row = 0; row < rows.lines; ++row) {
      const Byte* source = rows.source.start + row * rows.source.stride;
      Byte* target = rows.target.start + row * rows.target.stride;
      Words totals{};
      std::int64_t k = 0;
      const auto pack = [&](Bytes bytes) KILN_INLINE {
        const auto values = __builtin_convertvector(bytes ^ flip, Narrows);
        L::write(target + k * sizeof(Narrow), values - zero);
        auto pairs = Words(values);
        if constexpr (sizeof(Narrow) == 1) pairs = (pairs & 0x00FF00FFU) + (pairs >> 8U & 0x00FF00FFU);
        totals += (pairs & 0xFFFFU) + (pairs >> 16U);
      };
      for (; k < whole; k += count) pack(L::template read<Bytes>(source + k));
      if (k < rows.depth) {
        Bytes rest = Bytes{} + Byte(zero ^ flip);
        __builtin_memcpy(&rest, source + k, rows.depth - k);
        pack(rest);
        k += count;
      }
      std::uint32_t total = 0U - std::uint32_t(zero * k) - rows.shifts[row] * std::uint32_t(rows.depth);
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

  /// `apart` is the step in words, or 0 for any.
  template <int apart>
  KILN_INLINE static void copy_piece(const PieceCopy& copy, Byte* target, const Byte* source,
                                     std::uint32_t mask) {
    const auto fill = Raw(L::splat(copy.fill));
    if constexpr (apart == 1) return L::write(target, load_lanes(source, mask, fill));
    if constexpr (apart == 2) return L::write(target, load_even_lanes(source, mask, fill));
    if (mask == every_lane) {
      KILN_EACH(i, lanes)
      L::write(target + i * word_bytes, L::template read<std::uint32_t>(source + i * copy.step));
      return;
    }
    L::write(target, fill);
    for (; mask != 0; mask &= mask - 1) {
      const int i = __builtin_ctz(mask);
      L::write(target + i * word_bytes, L::template read<std::uint32_t>(source + i * copy.step));
    }
  }

  template <int apart>
  static void each_piece(const PieceCopy& given) {
    const PieceCopy copy = given;
    for (std::int64_t step = 0; step < copy.batch; ++step) {
      const Byte* source = copy.source.start + step * copy.source.batch_stride;
      Byte* target = copy.target.start + step * copy.target.batch_stride;
      for (std::int64_t row = 0; row < copy.rows; ++row) {
        for (const Piece* piece = copy.pieces; piece < copy.pieces + copy.count; ++piece)
          copy_piece<apart>(copy, target + piece->target, source + piece->source, piece->mask);
        source += copy.source.stride;
        target += copy.target.stride;
      }
    }
  }
};

}  // namespace kiln::cpu::product
