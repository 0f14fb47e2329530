// The maxima that the vector instruction sets share, on the terms of vector_loops.h.
// A core reads four distant runs faster than one, so every loop here takes four.
#pragma once

#include "runtime/cpu/kernels.h"

namespace kiln::cpu {

template <typename Isa, int size>
class VectorMaxima {
 public:
  static void of_rows(Byte* running, const Block& block, Order order) {
    const std::size_t bytes = block.length * size;
    if (block.step == size && bytes < width && block.length >= 4 &&
        block.row_stride == static_cast<std::ptrdiff_t>(bytes))
      return of_short_rows(running, block, order);
    if (block.step != size || bytes < width)
      return scalar_kernels.max_of_rows[size_class](running, block, order);
    const VectorMaxima keys(order);
    const Byte* data = block.data;
    const std::ptrdiff_t stride = block.row_stride;
    const std::size_t quarter = block.rows / 4;
    for (std::size_t row = 0; row < quarter; ++row) {
      const Four best = keys.of_four_runs(data + row * stride, quarter * stride, bytes);
#pragma GCC unroll 4
      for (std::size_t run = 0; run < 4; ++run) raise(running + (row + run * quarter) * size, best.runs[run]);
    }
    for (std::size_t row = 4 * quarter; row < block.rows; ++row)
      raise(running + row * size, keys.of_one_run(data + row * stride, bytes));
  }

  static void of_columns(Byte* running, const Block& block, Order order) {
    const std::size_t bytes = block.length * size;
    if (block.step != size) return scalar_kernels.max_of_columns[size_class](running, block, order);
    const bool is_dense = block.row_stride == static_cast<std::ptrdiff_t>(bytes);
    if (is_dense && bytes < width && block.rows >= 4 * width) return of_narrow_columns(running, block, order);
    if (bytes < width) return scalar_kernels.max_of_columns[size_class](running, block, order);
    const VectorMaxima keys(order);
    const auto sweep = [&](const auto& keys_at) {
      const auto raise_at = [&](std::size_t at) {
        Isa::store(running + at, max(Isa::load(running + at), keys_at(at)));
      };
      for (std::size_t at = 0; at + width < bytes; at += width) raise_at(at);
      raise_at(bytes - width);
    };
    const std::size_t quarter = block.rows / 4;
    const std::ptrdiff_t apart = quarter * block.row_stride;
    for (std::size_t row = 0; row < quarter; ++row) {
      const Byte* data = block.data + row * block.row_stride;
      sweep([&](std::size_t at) { return keys.at_four(data + at, apart).highest(); });
    }
    for (std::size_t row = 4 * quarter; row < block.rows; ++row) {
      const Byte* data = block.data + row * block.row_stride;
      sweep([&](std::size_t at) { return keys.at(data + at); });
    }
  }

 private:
  using Vector = typename Isa::Vector;
  static constexpr std::size_t width = sizeof(Vector);
  static constexpr int size_class = __builtin_ctz(size);

  struct Four {
    Vector highest() const { return max(max(runs[0], runs[1]), max(runs[2], runs[3])); }
    Vector runs[4];
  };

  explicit VectorMaxima(Order order)
      : flip_(Isa::template splat<size>(order.flip)), bias_(Isa::template splat<size>(order.bias)) {}

  static Vector max(Vector left, Vector right) {
    return Isa::template max<size>(left, right);
  }
  Vector at(const Byte* place) const {
    return Isa::template to_key<size>(Isa::load(place), flip_, bias_);
  }

  [[gnu::always_inline]] Four at_four(const Byte* place, std::ptrdiff_t apart) const {
    return {{at(place), at(place + apart), at(place + 2 * apart), at(place + 3 * apart)}};
  }

  [[gnu::always_inline]] Four of_four_runs(const Byte* data, std::ptrdiff_t apart, std::size_t bytes) const {
    Four best = at_four(data, apart);
    const auto take = [&](std::size_t place) {
      const Four next = at_four(data + place, apart);
#pragma GCC unroll 4
      for (int run = 0; run < 4; ++run) best.runs[run] = max(best.runs[run], next.runs[run]);
    };
    for (std::size_t done = width; done + width < bytes; done += width) take(done);
    take(bytes - width);
    return best;
  }

  Vector of_one_run(const Byte* data, std::size_t bytes) const {
    const std::size_t quarter = bytes / (4 * width) * width;
    Vector best = at(data + bytes - width);
    if (quarter > 0) best = max(best, of_four_runs(data, quarter, quarter).highest());
    for (std::size_t done = 4 * quarter; done + width < bytes; done += width)
      best = max(best, at(data + done));
    return best;
  }

  static void raise(Byte* key, Vector keys) {
    std::uint64_t bits = 0;
    __builtin_memcpy(&bits, key, size);
    bits = Isa::template max_across<size>(max(keys, Isa::template splat<size>(bits)));
    __builtin_memcpy(key, &bits, size);
  }

  /// Loads a whole vector at each dense row, and masks what belongs to later ones.
  static void of_short_rows(Byte* running, const Block& given, Order order) {
    Block rest = given;
    const std::size_t bytes = rest.length * size;
    Byte flags[width];
    for (std::size_t byte = 0; byte < width; ++byte) flags[byte] = byte < bytes ? 0 : 1;
    const Vector is_later = Isa::load(flags);
    const Vector lowest = Isa::template splat<size>(std::uint64_t{1} << (8 * size - 1));
    const VectorMaxima keys(order);
    for (; rest.rows * bytes >= width; --rest.rows, rest.data += bytes, running += size)
      raise(running, Isa::where_equal(is_later, Isa::template splat<1>(0), keys.at(rest.data), lowest));
    scalar_kernels.max_of_rows[size_class](running, Block(rest), order);
  }

  /// Takes several dense rows for one that is a whole number of vectors, and folds that at the end.
  static void of_narrow_columns(Byte* running, const Block& block, Order order) {
    constexpr std::size_t merged = width / size;
    const std::size_t bytes = block.length * size;
    Byte wide[merged * width];
    for (std::size_t row = 0; row < merged; ++row) __builtin_memcpy(wide + row * bytes, running, bytes);
    const std::size_t rest = block.rows % merged;
    of_columns(wide,
               {block.data + rest * bytes, block.rows / merged, static_cast<std::ptrdiff_t>(merged * bytes),
                merged * block.length, size},
               order);
    const auto fold = scalar_kernels.max_of_columns[size_class];
    fold(running, {wide, merged, block.row_stride, block.length, size}, {0, 0});
    fold(running, {block.data, rest, block.row_stride, block.length, size}, order);
  }

  Vector flip_;
  Vector bias_;
};

}  // namespace kiln::cpu
