// The loops that copy, fill and look up bytes. kernels.h says what each is for. A length that is not a whole
// number of vectors ends with one that overlaps its neighbour.
#pragma once

#include "runtime/cpu/scalar_moves.h"
#include "runtime/cpu/simd/lanes.h"

namespace kiln::cpu {

template <typename Isa>
struct VectorCopies {
  using L = Lanes<Isa>;
  using Raw = typename L::Raw;
  static constexpr std::size_t width = L::width;
  static constexpr std::size_t line = line_bytes;
  /// From here on, the C library knows each processor's best way to copy.
  static constexpr std::size_t long_run = 4096;

  /// Stores `make(at)` at each place `at` of a run of at least one vector.
  template <typename Make>
  KILN_INLINE static void write(const Run& given, const Make& make) {
    const Run run = given;
    std::size_t at = 0;
    const auto write_up_to = [&](std::size_t end) {
      for (; at + width < end; at += width) L::write(run.target + at, make(at));
      if (at < end) L::write(run.target + end - width, make(end - width));
      at = end;
    };
    const auto write_lines = [&](const auto& store) {
      const std::size_t share =
          run.next_bytes == run.bytes ? line : (run.next_bytes * line + run.bytes - 1) / run.bytes;
      for (const Byte* next = run.next; at + line <= run.bytes; at += line, next += share) {
        for (std::size_t part = 0; part < share; part += line) __builtin_prefetch(next + part, 0, 2);
        // All loads before any store, so that an in-order core can overlap their latencies.
        Raw made[line / width];
#pragma GCC unroll 4
        for (std::size_t part = 0; part < line; part += width) made[part / width] = make(at + part);
#pragma GCC unroll 4
        for (std::size_t part = 0; part < line; part += width)
          store(run.target + at + part, made[part / width]);
      }
    };
    if (run.bytes >= 4 * line) {
      if constexpr (Isa::can_stream) {
        if (run.streams) {
          const std::size_t head = -reinterpret_cast<std::uintptr_t>(run.target) % line;
          write_up_to(head > 0 && head < width ? head + line : head);
          write_lines([](Byte* place, Raw value) { Isa::stream(place, value); });
          return write_up_to(run.bytes);
        }
      }
      write_lines([](Byte* place, Raw value) { L::write(place, value); });
    }
    write_up_to(run.bytes);
  }

  /// Two words that overlap cover any length from one word to two.
  template <std::size_t word>
  KILN_INLINE static void copy_short(Byte* target, const Byte* source, std::size_t bytes) {
    if constexpr (word > 1) {
      if (bytes < word) return copy_short<word / 2>(target, source, bytes);
    }
    __builtin_memcpy(target, source, word);
    __builtin_memcpy(target + bytes - word, source + bytes - word, word);
  }

  /// Copies at least one byte, and prefetches as many from `next`.
  KILN_INLINE static void copy(Byte* target, const Byte* source, std::size_t bytes, const Byte* next) {
    __builtin_prefetch(next + bytes - 1);
    if (bytes < width) return copy_short<width / 2>(target, source, bytes);
    std::size_t at = 0;
    for (; at + 2 * width < bytes; at += 2 * width) {
      __builtin_prefetch(next + at);
      const Raw first = L::load(source + at);
      const Raw second = L::load(source + at + width);
      L::write(target + at, first);
      L::write(target + at + width, second);
    }
    if (at + width < bytes) L::write(target + at, L::load(source + at));
    L::write(target + bytes - width, L::load(source + bytes - width));
  }

  static void copy_rows(const Rows& rows, std::size_t bytes) {
    if (bytes < 16 || bytes >= long_run) return scalar::copy_rows(rows, bytes);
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
    if (bytes >= long_run) return scalar::copy_slices(slices);
    const auto count = static_cast<std::ptrdiff_t>(rows.count);
    const auto ahead = static_cast<std::ptrdiff_t>(slices.ahead);
    const auto slice = [&](std::ptrdiff_t row) {
      return rows.source + row * rows.source_stride + slices.places[row] * slices.step;
    };
    for (std::ptrdiff_t row = 0; row < count; ++row)
      copy(rows.target + row * rows.target_stride, slice(row), bytes,
           slice(row + ahead < count ? row + ahead : row));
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
    if (bytes < width) return scalar::fill(target, bytes, pattern);
    const Raw vector = Raw(L::splat(pattern));
    std::size_t at = 0;
    for (; at + 2 * width < bytes; at += 2 * width) {
      L::write(target + at, vector);
      L::write(target + at + width, vector);
    }
    if (at + width < bytes) L::write(target + at, vector);
    L::write(target + bytes - width, vector);
  }

  static void mark_rows(const Run& run, const MarkedRows& shape, const Byte* hot, std::uint64_t mark,
                        std::uint64_t background) {
    const Raw marks = Raw(L::splat(mark));
    const Raw rest = Raw(L::splat(background));
    write(run, [=, &shape, row_bytes = shape.row_bytes, reciprocal = shape.reciprocal](std::size_t at) {
      const std::size_t row = at * reciprocal >> 32U;
      const std::size_t column = at - row * row_bytes;
      const Raw nearby[1] = {Isa::load_apart(hot + row, 0)};
      const Raw wanted = Isa::pick(nearby, L::load(shape.rows + column));
      return Isa::blend(Raw(wanted == L::load(shape.labels + column)), marks, rest);
    });
  }

  static void look_up(const Rows& rows, std::size_t bytes, const ByteMap& map, bool streams) {
    if (bytes < width) return scalar::look_up(rows, bytes, map, false);
    Isa::with_map(map, [&](const auto& change) KILN_INLINE {
      for (std::size_t row = 0; row < rows.count; ++row) {
        const Byte* source = rows.source + row * rows.source_stride;
        write({rows.target + row * rows.target_stride, bytes, streams, source + fetch_distance, bytes},
              [&](std::size_t at) KILN_INLINE { return change(L::load(source + at)); });
      }
    });
  }

  /// Loads lane by lane, which is as fast as AVX2's gather instructions at their best.
  template <typename Word, std::size_t... lane>
  KILN_INLINE static Raw picked(const Byte* source, const std::uint16_t* places,
                                std::index_sequence<lane...> /*lanes*/) {
    const auto element = [source](std::size_t place) {
      Word word;
      __builtin_memcpy(&word, source + place * sizeof word, sizeof word);
      return word;
    };
    return Raw(Vector<Word, width>{element(places[lane])...});
  }

  template <typename Word>
  static void pick_words(const Run& run, const Byte* source, const std::uint16_t* places) {
    write(run, [=](std::size_t at) KILN_INLINE {
      // NOLINTNEXTLINE(bugprone-sizeof-expression): `at` counts bytes, and each word has one place.
      return picked<Word>(source, places + at / sizeof(Word),
                          std::make_index_sequence<width / sizeof(Word)>());
    });
  }

  static void pick(const Run& run, const Byte* source, const std::uint16_t* places, std::size_t size) {
    if (run.bytes < width) return scalar::pick(run, source, places, size);
    if (size == 1) return pick_words<std::uint8_t>(run, source, places);
    if (size == 2) return pick_words<std::uint16_t>(run, source, places);
    size == 4 ? pick_words<std::uint32_t>(run, source, places)
              : pick_words<std::uint64_t>(run, source, places);
  }

  /// A plain store first reads its line from memory. Whole lines can skip that.
  /// `next(i)` is what to prefetch with line i.
  template <typename Next>
  KILN_INLINE static void stream_lines(Byte* target, const Byte* source, std::size_t bytes,
                                       const Next& next) {
    const std::size_t head = -reinterpret_cast<std::uintptr_t>(target) % line;
    std::size_t at = head < bytes ? head : bytes;
    if (at > 0) __builtin_memcpy(target, source, at);
    for (std::size_t i = 0; at + line <= bytes; at += line, ++i) {
      __builtin_prefetch(next(i), 0, 2);
      KILN_EACH(part, line / width)
      Isa::stream(target + at + part * width, L::load(source + at + part * width));
    }
    if (at < bytes) __builtin_memcpy(target + at, source + at, bytes - at);
  }

  static void stream(Byte* target, const Byte* source, std::size_t bytes, const Byte* next) {
    stream_lines(target, source, bytes, [next](std::size_t i) { return next + i * line; });
  }

  /// Four runs are read faster than one, so each slice prefetches a quarter each of four later ones.
  static void stream_slices(const Slices& slices) {
    const Rows& rows = slices.rows;
    const auto slice = [&](std::size_t row) {
      row = row < rows.count ? row : rows.count - 1;
      return rows.source + row * rows.source_stride + slices.places[row] * slices.step;
    };
    for (std::size_t row = 0; row < rows.count; ++row) {
      const Byte* next[4];
      for (std::size_t part = 0; part < 4; ++part)
        next[part] = slice(row + slices.ahead + 3 - part) + part * slices.bytes / 4;
      stream_lines(rows.target + row * rows.target_stride, slice(row), slices.bytes,
                   [&next](std::size_t i) { return next[i % 4] + i / 4 * line; });
    }
  }
};

}  // namespace kiln::cpu
