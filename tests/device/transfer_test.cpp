#include <numeric>

#include "tests/device/harness.h"

namespace kiln::test {
namespace {

/// The place of each element, in their dense order.
std::vector<std::size_t> element_places(const TensorType& type, std::size_t first) {
  std::vector<std::size_t> places{first};
  for (std::size_t axis = 0; axis < type.dims.size(); ++axis) {
    std::vector<std::size_t> finer;
    for (const std::size_t place : places) {
      for (std::int64_t i = 0; i < type.dims[axis]; ++i) finer.push_back(place + i * type.strides[axis]);
    }
    places = finer;
  }
  return places;
}

TEST(Transfers, AnyStridesMoveJustTheirOwnElements) {
  Runtime& rt = shared_runtime();
  Dice dice(7);
  for (int round = 0; round < 400; ++round) {
    TensorType type{DType::u16};
    for (std::int64_t axis = dice.between(1, 4); axis > 0; --axis) {
      type.dims.push_back(dice.between(1, 4));
      type.strides.push_back(dice.between(0, 4) * dice.between(1, 6));
    }
    const std::size_t first = dice.between(0, 30);
    SCOPED_TRACE(to_string(type) + " from " + std::to_string(first));
    std::vector<std::uint16_t> expected(first + type.span_bytes() / 2, 0xFFFF);
    const Tensor whole = rt.upload({DType::u16, {std::ssize(expected)}}, expected);
    const Tensor view(whole.buffer(), type, 2 * first);

    const std::vector<std::size_t> places = element_places(type, first);
    std::vector<std::uint16_t> values(places.size());
    std::iota(values.begin(), values.end(), 0);
    rt.write(view, values.data(), 2 * values.size());
    for (std::size_t i = 0; i < places.size(); ++i) expected[places[i]] = values[i];
    ASSERT_EQ(rt.download<std::uint16_t>(whole), expected);
    for (std::size_t i = 0; i < places.size(); ++i) values[i] = expected[places[i]];
    ASSERT_EQ(rt.download<std::uint16_t>(view), values);
  }
}

TEST(Transfers, AViewOfHostMemoryMayBeGivenThatMemory) {
  Runtime& rt = shared_runtime();
  alignas(128) std::array<int, 6> memory{1, 2, 3, 4, 5, 6};
  const Tensor even(rt.wrap(memory.data(), sizeof memory), {DType::i32, {3}, {2}});
  rt.write(even, memory.data(), 3 * sizeof(int));
  EXPECT_EQ(rt.download<int>(even), (std::vector{1, 2, 3}));
}

}  // namespace
}  // namespace kiln::test
