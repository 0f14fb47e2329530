// The loops that the vector instruction sets share. `Isa` supplies the intrinsics, and is local to its
// translation unit, which keeps these local too. For the same reason they call nothing from the standard
// library. A length that is not a whole number of vectors ends with one that overlaps its neighbour.
#pragma once

#include <utility>

#include "runtime/cpu/kernels.h"
#include "runtime/cpu/vector_maxima.h"

namespace kiln::cpu {

template <typename Isa>
struct VectorLoops {
  using Vector = typename Isa::Vector;
  static constexpr std::size_t width = sizeof(Vector);
  static constexpr std::size_t line = 64;
  /// From here on, the C library knows each processor's best way to copy.
  static constexpr std::size_t long_run = 4096;
  template <int size>
  using Maxima = VectorMaxima<Isa, size>;

  /// Stores `make(at)` at each place `at` of a run of at least one vector.
  template <typename Make>
  [[gnu::always_inline]] static void write(const Run& given, const Make& make) {
    const Run run = given;
    std::size_t at = 0;
    const auto write_up_to = [&](std::size_t end) {
      for (; at + width < end; at += width) Isa::store(run.target + at, make(at));
      if (at < end) Isa::store(run.target + end - width, make(end - width));
      at = end;
    };
    const auto write_lines = [&](const auto& store) {
      const std::size_t share =
          run.next_bytes == run.bytes ? line : (run.next_bytes * line + run.bytes - 1) / run.bytes;
      for (const Byte* next = run.next; at + line <= run.bytes; at += line, next += share) {
        for (std::size_t part = 0; part < share; part += line) __builtin_prefetch(next + part, 0, 2);
        // All loads before any store, so that an in-order core can overlap their latencies.
        Vector made[line / width];
#pragma GCC unroll 4
        for (std::size_t part = 0; part < line; part += width) made[part / width] = make(at + part);
#pragma GCC unroll 4
        for (std::size_t part = 0; part < line; part += width)
          store(run.target + at + part, made[part / width]);
      }
    };
    if (run.bytes >= 4 * line) {
      if (Isa::can_stream && run.streams) {
        const std::size_t head = -reinterpret_cast<std::uintptr_t>(run.target) % line;
        write_up_to(head > 0 && head < width ? head + line : head);
        write_lines([](Byte* place, Vector value) { Isa::stream(place, value); });
      } else {
        write_lines([](Byte* place, Vector value) { Isa::store(place, value); });
      }
    }
    write_up_to(run.bytes);
  }

  /// Two words that overlap cover any length from one word to two.
  template <std::size_t word>
  [[gnu::always_inline]] static void copy_short(Byte* target, const Byte* source, std::size_t bytes) {
    if constexpr (word > 1) {
      if (bytes < word) return copy_short<word / 2>(target, source, bytes);
    }
    __builtin_memcpy(target, source, word);
    __builtin_memcpy(target + bytes - word, source + bytes - word, word);
  }

  /// Copies at least one byte, and prefetches as many from `next`.
  [[gnu::always_inline]] static void copy(Byte* target, const Byte* source, std::size_t bytes,
                                          const Byte* next) {
    __builtin_prefetch(next + bytes - 1);
    if (bytes < width) return copy_short<width / 2>(target, source, bytes);
    std::size_t at = 0;
    for (; at + 2 * width < bytes; at += 2 * width) {
      __builtin_prefetch(next + at);
      const Vector first = Isa::load(source + at);
      const Vector second = Isa::load(source + at + width);
      Isa::store(target + at, first);
      Isa::store(target + at + width, second);
    }
    if (at + width < bytes) Isa::store(target + at, Isa::load(source + at));
    Isa::store(target + bytes - width, Isa::load(source + bytes - width));
  }

  static void copy_rows(const Rows& rows, std::size_t bytes) {
    if (bytes < width || bytes >= long_run) return scalar_kernels.copy_rows(rows, bytes);
    Byte* target = rows.target;
    const Byte* source = rows.source;
    const std::ptrdiff_t target_stride = rows.target_stride;
    const std::ptrdiff_t source_stride = rows.source_stride;
    for (std::size_t left = rows.count; left > 0; --left, target += target_stride, source += source_stride)
      copy(target, source, bytes, source + fetch_distance / 2);
  }

  static void copy_slices(const Slices& slices) {
    const Rows& rows = slices.rows;
    const std::size_t bytes = slices.bytes;
    if (bytes >= long_run) return scalar_kernels.copy_slices(slices);
    const auto slice = [&](std::size_t row) {
      return rows.source + row * rows.source_stride + slices.places[row] * slices.step;
    };
    for (std::size_t row = 0; row < rows.count; ++row) {
      copy(rows.target + row * rows.target_stride, slice(row), bytes,
           slice(row + slices.ahead < rows.count ? row + slices.ahead : row));
    }
  }

  static void join(Byte* target, const Strand* strands, std::size_t count, std::size_t first,
                   std::size_t rows) {
    for (std::size_t row = first; row < first + rows; ++row) {
      for (const Strand* strand = strands; strand != strands + count; ++strand) {
        const Byte* source = strand->source + row * strand->stride;
        const std::size_t bytes = strand->bytes;
        copy(target, source, bytes, source + strand->ahead);
        target += bytes;
      }
    }
  }

  static void fill(Byte* target, std::size_t bytes, std::uint64_t pattern) {
    if (bytes < width) return scalar_kernels.fill(target, bytes, pattern);
    const Vector vector = Isa::template splat<8>(pattern);
    std::size_t at = 0;
    for (; at + 2 * width < bytes; at += 2 * width) {
      Isa::store(target + at, vector);
      Isa::store(target + at + width, vector);
    }
    if (at + width < bytes) Isa::store(target + at, vector);
    Isa::store(target + bytes - width, vector);
  }

  static void mark_rows(const Run& run, const MarkedRows& shape, const Byte* hot, std::uint64_t mark,
                        std::uint64_t background) {
    const Vector marks = Isa::template splat<8>(mark);
    const Vector rest = Isa::template splat<8>(background);
    write(run, [=, &shape, row_bytes = shape.row_bytes, reciprocal = shape.reciprocal](std::size_t at) {
      const std::size_t row = at * reciprocal >> 32U;
      const std::size_t column = at - row * row_bytes;
      const Vector wanted = Isa::spread16(hot + row, Isa::load(shape.rows + column));
      return Isa::where_equal(wanted, Isa::load(shape.labels + column), marks, rest);
    });
  }

  static void look_up(const Rows& rows, std::size_t bytes, const ByteMap& map, bool streams) {
    if (bytes < width) return scalar_kernels.look_up(rows, bytes, map, false);
    Isa::with_map(
        map, [&](const auto& change) __attribute__((always_inline)) {
          for (std::size_t row = 0; row < rows.count; ++row) {
            const Byte* source = rows.source + row * rows.source_stride;
            write(
                {rows.target + row * rows.target_stride, bytes, streams, source + fetch_distance, bytes},
                [&](std::size_t at)
                    __attribute__((always_inline)) { return change(Isa::load(source + at)); });
          }
        });
  }

  /// Loads lane by lane, which is as fast as AVX2's gather instructions at their best.
  template <typename Word, std::size_t... lane>
  [[gnu::always_inline]] static Vector picked(const Byte* source, const std::uint16_t* places,
                                              std::index_sequence<lane...> /*lanes*/) {
    using Lanes [[gnu::vector_size(width)]] = Word;
    const auto element = [source](std::size_t place) {
      Word word;
      __builtin_memcpy(&word, source + place * sizeof word, sizeof word);
      return word;
    };
    return reinterpret_cast<Vector>(Lanes{element(places[lane])...});
  }

  template <typename Word>
  static void pick(const Run& run, const Byte* source, const std::uint16_t* places) {
    if (run.bytes < width) return scalar_kernels.pick[__builtin_ctz(sizeof(Word))](run, source, places);
    write(
        run, [=](std::size_t at) __attribute__((always_inline)) {
          // NOLINTNEXTLINE(bugprone-sizeof-expression): `at` counts bytes, and each word has one place.
          return picked<Word>(source, places + at / sizeof(Word),
                              std::make_index_sequence<width / sizeof(Word)>());
        });
  }

  static void shuffle(const Rows& given, const Shuffle& order) {
    Rows rows = given;
    const auto picks = Isa::load16(order.picks);
    // Each step reads and writes 16 bytes, so it needs rows to spare after its own.
    const std::ptrdiff_t narrower =
        rows.source_stride < rows.target_stride ? rows.source_stride : rows.target_stride;
    const std::size_t step = order.rows;
    const std::size_t last = order.has_room ? step : 16 / narrower + 1;
    const std::ptrdiff_t source_step = step * rows.source_stride;
    const std::ptrdiff_t target_step = step * rows.target_stride;
    // Loading four before storing any keeps a load from waiting on a store that only seems to overlap it.
    for (const std::size_t needed = 3 * step + last; rows.count >= needed; rows.count -= 4 * step) {
      __builtin_prefetch(rows.source + fetch_distance);
      const auto first = Isa::load16(rows.source);
      const auto second = Isa::load16(rows.source + source_step);
      const auto third = Isa::load16(rows.source + 2 * source_step);
      const auto fourth = Isa::load16(rows.source + 3 * source_step);
      Isa::store_picked(rows.target, first, picks);
      Isa::store_picked(rows.target + target_step, second, picks);
      Isa::store_picked(rows.target + 2 * target_step, third, picks);
      Isa::store_picked(rows.target + 3 * target_step, fourth, picks);
      rows.source += 4 * source_step;
      rows.target += 4 * target_step;
    }
    for (; rows.count >= last; rows.count -= step) {
      Isa::store_picked(rows.target, Isa::load16(rows.source), picks);
      rows.source += source_step;
      rows.target += target_step;
    }
    // A copy, so that `rows` can stay in registers.
    if (rows.count > 0) scalar_kernels.shuffle(Rows(rows), order);
  }

  static constexpr Kernels table(const char* name, decltype(Kernels::stream) stream,
                                 decltype(Kernels::stream_slices) stream_slices,
                                 decltype(Kernels::fence) fence, decltype(Kernels::weave) weave) {
    return {.name = name,
            .copy_rows = copy_rows,
            .copy_slices = copy_slices,
            .join = join,
            .stream = stream,
            .stream_slices = stream_slices,
            .fence = fence,
            .fill = fill,
            .mark_rows = mark_rows,
            .look_up = look_up,
            .pick = {pick<std::uint8_t>, pick<std::uint16_t>, pick<std::uint32_t>, pick<std::uint64_t>},
            .shuffle = shuffle,
            .weave = weave,
            .max_of_rows = {Maxima<1>::of_rows, Maxima<2>::of_rows, Maxima<4>::of_rows, Maxima<8>::of_rows},
            .max_of_columns = {Maxima<1>::of_columns, Maxima<2>::of_columns, Maxima<4>::of_columns,
                               Maxima<8>::of_columns}};
  }
};

}  // namespace kiln::cpu
