#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include <kiln/descriptor.h>

#include "generator/schedule/schedule.h"
#include "runtime/reference/reference.h"

namespace kiln::test {

/// Descriptors, inputs and schedules that favour the edges of vectors, groups and tiles.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  /// In [low, high].
  std::int64_t between(std::int64_t low, std::int64_t high);

  template <typename Item>
  Item pick(std::initializer_list<Item> items) {
    return items.begin()[between(0, std::ssize(items) - 1)];
  }

  Descriptor descriptor();
  /// Each number is left to the rules half of the time.
  Schedule hint();
  Schedule product_hint();
  /// Any bit patterns, with few NaNs; indices a little out of range, except where that is an error.
  std::vector<reference::Bytes> inputs(const Descriptor& descriptor);

  DType any_dtype();
  DType index_dtype();
  std::vector<std::int64_t> dims(std::int64_t budget, std::int64_t least_rank, std::int64_t most_rank);
  int axis(std::size_t rank);
  TensorType maybe_view(TensorType type, bool may_repeat);
  Quantization quantization(DType dtype);
  std::uint64_t data_bits(DType dtype, std::int64_t count);
  std::uint64_t index_bits(DType dtype, std::int64_t bound, bool may_miss);

 private:
  /// One of them, or 0.
  std::int64_t maybe(std::initializer_list<std::int64_t> values) {
    return between(0, 1) == 0 ? 0 : pick(values);
  }
  std::int64_t piece_count();
  Descriptor gather();
  Descriptor one_hot();
  Descriptor reduce_max();
  Descriptor concat();
  Descriptor split();

  std::mt19937_64 random_;
};

}  // namespace kiln::test
