#include "generator/layout/overlap.h"

#include <algorithm>
#include <set>

#include <gtest/gtest.h>

#include "generator/layout/tensor_type.h"
#include "tests/support/random_case.h"

namespace kiln::test {
namespace {

TensorType small_view(Dice& dice) {
  TensorType type{dice.pick({DType::u8, DType::f16, DType::f32})};
  for (std::int64_t axis = dice.between(0, 3); axis > 0; --axis) {
    type.dims.push_back(dice.between(0, 4));
    type.strides.push_back(dice.between(0, 14));
  }
  return checked_type(type);
}

std::multiset<std::int64_t> bytes_in(const TensorType& type, std::int64_t start) {
  const auto size = static_cast<std::int64_t>(size_of(type.dtype));
  const std::vector<std::int64_t> strides = strides_of(type);
  std::multiset<std::int64_t> bytes;
  for (std::int64_t byte = 0; byte < type.element_count() * size; ++byte) {
    std::int64_t address = start + byte % size;
    std::int64_t rest = byte / size;
    for (std::size_t axis = 0; axis < strides.size(); rest /= type.dims[axis++])
      address += rest % type.dims[axis] * strides[axis] * size;
    bytes.insert(address);
  }
  return bytes;
}

TEST(Overlap, AgreesWithListingEveryByte) {
  Dice dice(5);
  for (int round = 0; round < 10000; ++round) {
    const TensorType first = small_view(dice);
    const TensorType second = small_view(dice);
    const std::int64_t distance = dice.between(-40, 40);
    const std::multiset<std::int64_t> taken = bytes_in(first, 0);
    const bool shared = std::ranges::any_of(bytes_in(second, distance),
                                            [&](std::int64_t byte) { return taken.contains(byte); });
    ASSERT_EQ(views_overlap(first, second, distance), shared ? Overlap::yes : Overlap::no)
        << to_string(first) << " and " << to_string(second) << " at " << distance;
    const bool repeats = std::ranges::adjacent_find(taken) != taken.end();
    ASSERT_EQ(overlaps_itself(first), repeats ? Overlap::yes : Overlap::no) << to_string(first);
  }
}

TEST(Overlap, DecidesLargeInterleavedViews) {
  const std::vector<std::int64_t> strides{32LL * 4096 * 128, 4096LL * 128, 128, 1};
  const TensorType past{DType::f16, {1000, 32, 1023, 128}, strides};
  const TensorType step{DType::f16, {1000, 32, 1, 128}, strides};
  EXPECT_EQ(views_overlap(past, step, 1023LL * 256), Overlap::no);
  EXPECT_EQ(views_overlap(past, step, 1023LL * 256 - 2), Overlap::yes);
}

}  // namespace
}  // namespace kiln::test
