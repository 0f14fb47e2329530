// The loops that the vector instruction sets share. `Isa` supplies the intrinsics, and is local to its
// translation unit, which keeps these local too. For the same reason they call nothing from the standard
// library. A length that is not a whole number of vectors ends with one that overlaps its neighbour.
#pragma once

#include "runtime/cpu/kernels.h"

namespace kiln::cpu {

template <typename Isa>
struct VectorLoops {
  using Vector = typename Isa::Vector;
  static constexpr std::size_t width = sizeof(Vector);

  template <typename Change>
  [[gnu::always_inline]] static void map_rows(Rows rows, std::size_t bytes, const Change& change) {
    for (; rows.count > 0;
         --rows.count, rows.target += rows.target_stride, rows.source += rows.source_stride) {
      std::size_t at = 0;
      __builtin_prefetch(rows.source + bytes - width + fetch_distance / 2);
      for (; at + 2 * width < bytes; at += 2 * width) {
        __builtin_prefetch(rows.source + at + fetch_distance / 2);
        const Vector first = Isa::load(rows.source + at);
        const Vector second = Isa::load(rows.source + at + width);
        Isa::store(rows.target + at, change(first));
        Isa::store(rows.target + at + width, change(second));
      }
      if (at + width < bytes) Isa::store(rows.target + at, change(Isa::load(rows.source + at)));
      Isa::store(rows.target + bytes - width, change(Isa::load(rows.source + bytes - width)));
    }
  }

  static void copy_rows(const Rows& rows, std::size_t bytes) {
    // The C library knows each processor's best way with long runs.
    constexpr std::size_t long_run = 4096;
    if (bytes < width || bytes >= long_run) return scalar_kernels.copy_rows(rows, bytes);
    map_rows(rows, bytes, [](Vector vector) { return vector; });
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

  static void look_up(const Rows& rows, std::size_t bytes, const Byte* table) {
    if (bytes < width) return scalar_kernels.look_up(rows, bytes, table);
    Isa::with_table(table, [&](const auto& look_up) { map_rows(rows, bytes, look_up); });
  }

  static void shuffle(const Rows& given, const Shuffle& order) {
    Rows rows = given;
    const auto picks = Isa::load16(order.picks);
    // Each step reads and writes 16 bytes, so it needs rows to spare after its own.
    const std::ptrdiff_t narrower =
        rows.source_stride < rows.target_stride ? rows.source_stride : rows.target_stride;
    const std::size_t step = order.rows;
    const std::ptrdiff_t source_step = step * rows.source_stride;
    const std::ptrdiff_t target_step = step * rows.target_stride;
    // Loading four before storing any keeps a load from waiting on a store that only seems to overlap it.
    for (const std::size_t needed = 3 * step + 16 / narrower + 1; rows.count >= needed;
         rows.count -= 4 * step) {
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
    // A copy, so that `rows` can stay in registers.
    scalar_kernels.shuffle(Rows(rows), order);
  }

  template <int ways>
  static void weave_of(Weave weave, std::size_t steps) {
    const typename Isa::template Weaver<ways> weaver(weave.picks);
    for (std::size_t step = 0; step < steps; ++step) {
      decltype(Isa::load16(nullptr)) loaded[ways];
#pragma GCC unroll 4
      for (int way = 0; way < ways; ++way)
        loaded[way] = Isa::load16(weave.sources[way] + step * weave.source_step);
#pragma GCC unroll 4
      for (int way = 0; way < ways; ++way)
        weaver.store(weave.targets[way] + step * weave.target_step, loaded, way);
    }
  }

  static void weave(const Weave& weave, std::size_t steps) {
    if (weave.ways == 2) return weave_of<2>(weave, steps);
    weave.ways == 3 ? weave_of<3>(weave, steps) : weave_of<4>(weave, steps);
  }

  template <int size>
  struct Keys {
    explicit Keys(Order order)
        : flip(Isa::template splat<size>(order.flip)), bias(Isa::template splat<size>(order.bias)) {}
    Vector at(const Byte* place) const { return Isa::template to_key<size>(Isa::load(place), flip, bias); }
    static Vector max(Vector left, Vector right) { return Isa::template max<size>(left, right); }
    Vector of_four(const Byte* place, std::ptrdiff_t stride) const {
      return max(max(at(place), at(place + stride)), max(at(place + 2 * stride), at(place + 3 * stride)));
    }

    struct Pair {
      Vector near;
      Vector far;
    };

    Pair of_two_runs(const Byte* near, const Byte* far, std::size_t bytes) const {
      Pair best{at(near + bytes - width), at(far + bytes - width)};
      std::size_t done = 0;
      for (; done + 2 * width < bytes; done += 2 * width) {
        best.near = max(best.near, max(at(near + done), at(near + done + width)));
        best.far = max(best.far, max(at(far + done), at(far + done + width)));
      }
      if (done + width < bytes) best = {max(best.near, at(near + done)), max(best.far, at(far + done))};
      return best;
    }

    static void raise(Byte* key, Vector keys) {
      std::uint64_t bits = 0;
      __builtin_memcpy(&bits, key, size);
      bits = Isa::template max_across<size>(max(keys, Isa::template splat<size>(bits)));
      __builtin_memcpy(key, &bits, size);
    }

    Vector flip;
    Vector bias;
  };

  template <int size>
  static void max_of_rows(Byte* running, const Block& given, Order order) {
    const Block block = given;
    const std::size_t bytes = block.length * size;
    if (block.step != size || bytes < width)
      return scalar_kernels.max_of_rows[__builtin_ctz(size)](running, block, order);
    const Keys<size> keys(order);
    // A core reads two distant runs faster than one, so rows go in pairs from the block's two halves.
    const std::size_t pairs = block.rows / 2;
    for (std::size_t row = 0; row < pairs; ++row) {
      const Byte* data = block.data + row * block.row_stride;
      const auto [near, far] = keys.of_two_runs(data, data + pairs * block.row_stride, bytes);
      keys.raise(running + row * size, near);
      keys.raise(running + (row + pairs) * size, far);
    }
    if (block.rows % 2 == 0) return;
    const Byte* data = block.data + 2 * pairs * block.row_stride;
    const std::size_t half = (bytes + 2 * width - 1) / (2 * width) * width;
    const auto [near, far] = keys.of_two_runs(data, data + bytes - half, half);
    keys.raise(running + 2 * pairs * size, keys.max(near, far));
  }

  template <int size>
  static void max_of_columns(Byte* running, const Block& given, Order order) {
    const Block block = given;
    const std::size_t bytes = block.length * size;
    if (block.step != size || bytes < width)
      return scalar_kernels.max_of_columns[__builtin_ctz(size)](running, block, order);
    const Keys<size> keys(order);
    const auto sweep = [&](const auto& keys_at) {
      const auto raise = [&](std::size_t at) {
        Isa::store(running + at, keys.max(Isa::load(running + at), keys_at(at)));
      };
      for (std::size_t at = 0; at + width < bytes; at += width) raise(at);
      raise(bytes - width);
    };
    // Four rows at a time, one from each quarter of the block.
    const std::size_t quarter = block.rows / 4;
    for (std::size_t row = 0; row < quarter; ++row) {
      const Byte* data = block.data + row * block.row_stride;
      sweep([&](std::size_t at) { return keys.of_four(data + at, quarter * block.row_stride); });
    }
    for (std::size_t row = 4 * quarter; row < block.rows; ++row) {
      sweep([&](std::size_t at) { return keys.at(block.data + row * block.row_stride + at); });
    }
  }

  static constexpr Kernels table(const char* name, decltype(Kernels::stream) stream,
                                 decltype(Kernels::fence) fence) {
    return {name,
            copy_rows,
            stream,
            fence,
            fill,
            look_up,
            shuffle,
            weave,
            {max_of_rows<1>, max_of_rows<2>, max_of_rows<4>, max_of_rows<8>},
            {max_of_columns<1>, max_of_columns<2>, max_of_columns<4>, max_of_columns<8>}};
  }
};

}  // namespace kiln::cpu
