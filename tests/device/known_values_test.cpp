// Results worked out by hand, for the faults that kernel libraries are known to have had.
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "tests/device/harness.h"
#include "tests/support/errors.h"

namespace kiln::test {
namespace {

using enum DType;
using Dims = std::vector<std::int64_t>;
using Floats = std::vector<float>;
using testing::ElementsAre;
using testing::IsNan;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

class KnownValues : public testing::Test {
 protected:
  Tensor floats(const Dims& dims, const Floats& values) { return rt.upload({f32, dims}, values); }
  Tensor ints(const Dims& dims, const std::vector<std::int32_t>& values) {
    return rt.upload({i32, dims}, values);
  }
  Tensor bytes(float scale, const std::vector<std::int8_t>& values) {
    return rt.upload({i8, {std::ssize(values)}, {}, Quantization{scale, 0}}, values);
  }
  Tensor counting(const Dims& dims) {
    Floats values(TensorType{f32, dims}.element_count());
    std::iota(values.begin(), values.end(), 0);
    return floats(dims, values);
  }
  std::vector<Tensor> run(const std::string& members, List<Tensor> inputs) {
    return rt.run(Descriptor::parse(R"({"dim_order": "innermost_first", )" + members + "}"), inputs);
  }
  void expect(const Tensor& tensor, const Dims& dims, const Floats& values) {
    EXPECT_EQ(tensor.type().dims, dims);
    EXPECT_EQ(rt.download<float>(tensor), values);
  }

  Runtime& rt = shared_runtime();
};

TEST_F(KnownValues, GatherCountsNegativeIndicesFromTheEnd) {
  expect(rt.gather(floats({3}, {10, 20, 30}), ints({2}, {-1, 0})), {2}, {30, 10});
}

TEST_F(KnownValues, GatherReportsABadIndex) {
  EXPECT_ERROR(rt.download<float>(rt.gather(floats({3}, {10, 20, 30}), ints({2}, {0, 77}))), "index 77");
  EXPECT_THROW(rt.check(), IndexError);
}

TEST_F(KnownValues, GatherGivesZeroOrClampsOnRequest) {
  const Tensor data = floats({3}, {10, 20, 30});
  expect(rt.gather(data, ints({2}, {3, 1}), {.out_of_range = OutOfRange::zero}), {2}, {0, 20});
  expect(rt.gather(data, ints({2}, {3, -4}), {.out_of_range = OutOfRange::clamp}), {2}, {30, 10});
}

TEST_F(KnownValues, GatherTakesIndicesOfRankTwo) {
  expect(rt.gather(floats({3}, {10, 20, 30}), ints({2, 2}, {0, 2, 1, 1})), {2, 2}, {10, 30, 20, 20});
}

TEST_F(KnownValues, GatherDropsTheAxisForAScalarIndex) {
  expect(rt.gather(counting({2, 1, 2, 1, 2}), rt.upload<std::int64_t>({i64, {}}, {1})), {1, 2, 1, 2},
         {4, 5, 6, 7});
}

TEST_F(KnownValues, AQuantizedZeroIsTheZeroPoint) {
  const Quantization scheme{0.5F, -7};
  const Tensor data = rt.upload<std::int8_t>({i8, {2}, {}, scheme}, {1, 2});
  EXPECT_THAT(
      rt.download<std::int8_t>(rt.gather(data, ints({2}, {1, 5}), {.out_of_range = OutOfRange::zero})),
      ElementsAre(2, -7));
  EXPECT_THAT(
      rt.download<std::int8_t>(rt.one_hot(ints({}, {1}), {.depth = 2, .dtype = i8, .quantization = scheme})),
      ElementsAre(-7, 1));
}

TEST_F(KnownValues, OneHotIsAllOffPastTheDepth) {
  expect(rt.one_hot(ints({2}, {3, -4}), {.depth = 3}), {2, 3}, {0, 0, 0, 0, 0, 0});
}

TEST_F(KnownValues, OneHotWrapsANegativeIndexUnlessAskedNotTo) {
  expect(rt.one_hot(ints({1}, {-1}), {.depth = 3}), {1, 3}, {0, 0, 1});
  expect(rt.one_hot(ints({1}, {-1}), {.depth = 3, .negative = NegativeIndex::off}), {1, 3}, {0, 0, 0});
}

TEST_F(KnownValues, OneHotRefusesADepthOfZero) {
  EXPECT_ERROR(rt.one_hot(ints({1}, {0}), {.depth = 0}), "depth");
}

TEST_F(KnownValues, TheMaximumCanBeNegativeOrMinusInfinity) {
  expect(rt.reduce_max(floats({2}, {-infinity, -infinity}), {.axis = 0}), {}, {-infinity});
  expect(rt.reduce_max(floats({2}, {-2, -1}), {.axis = 0}), {}, {-1});
}

TEST_F(KnownValues, NanOfEitherSignWinsAMaximum) {
  for (const Floats& values :
       {Floats{not_a_number, not_a_number, not_a_number, 42}, Floats{1, infinity, -not_a_number, 42}}) {
    EXPECT_THAT(rt.download<float>(rt.reduce_max(floats({4}, values), {.axis = 0})), ElementsAre(IsNan()));
  }
}

TEST_F(KnownValues, AMaximumKeepsDenormalsAndPrefersPlusZero) {
  const Tensor data = floats({2, 2}, {0x1p-149F, 0x1p-148F, 0.0F, -0.0F});
  const Tensor bits(rt.reduce_max(data, {.axis = 1}).buffer(), {u32, {2}});
  EXPECT_THAT(rt.download<std::uint32_t>(bits), ElementsAre(2, 0));
}

TEST_F(KnownValues, TheMaximumOfNothingIsTheLowestValue) {
  expect(rt.reduce_max(floats({2, 0}, {}), {.axis = 1}), {2}, {-infinity, -infinity});
  EXPECT_THAT(rt.download<std::int32_t>(rt.reduce_max(ints({0}, {}))),
              ElementsAre(std::numeric_limits<std::int32_t>::min()));
}

TEST_F(KnownValues, ConcatTakesEmptyAndRepeatedInputs) {
  const Tensor pair = floats({2}, {1, 2});
  expect(rt.concat({floats({0}, {}), pair}), {2}, {1, 2});
  expect(rt.concat({pair, pair}), {4}, {1, 2, 1, 2});
}

TEST_F(KnownValues, ConcatTakesThreeHundredInputs) {
  Floats values(300);
  std::iota(values.begin(), values.end(), 0);
  std::vector<Tensor> pieces;
  for (const float value : values) pieces.push_back(floats({1}, {value}));
  expect(rt.concat(pieces), {300}, values);
}

TEST_F(KnownValues, RequantizingSaturates) {
  const Tensor joined = rt.concat({bytes(0.5F, {10}), bytes(2, {100})}, {.quantization = Quantization{1, 0}});
  EXPECT_THAT(rt.download<std::int8_t>(joined), ElementsAre(5, 127));
}

TEST_F(KnownValues, TiesRoundBeforeTheZeroPointIsAdded) {
  const Tensor halves = bytes(0.5F, {1, 3, 5, -3});
  EXPECT_THAT(rt.download<std::int8_t>(rt.concat({halves}, {.quantization = Quantization{1, 1}})),
              ElementsAre(1, 3, 3, -1));
  const ConcatOptions away{.quantization = Quantization{1, 0}, .rounding = Rounding::half_away};
  EXPECT_THAT(rt.download<std::int8_t>(rt.concat({halves}, away)), ElementsAre(1, 2, 3, -2));
}

TEST_F(KnownValues, RequantizingCoversARowLongerThanAVector) {
  std::vector<std::uint8_t> expected(50);
  std::iota(expected.begin(), expected.end(), 0);
  std::vector<std::uint8_t> quarters = expected;
  for (std::uint8_t& value : quarters) value *= 4;
  const Tensor row = rt.upload({u8, {1, 1, 1, 50}, {}, Quantization{0.25F, 0}}, quarters);
  EXPECT_EQ(rt.download<std::uint8_t>(rt.concat({row}, {.quantization = Quantization{1, 0}})), expected);
}

TEST_F(KnownValues, RequantizingMatchesItsFormulaOnEveryByteForManyScales) {
  Dice dice(6);
  std::vector<std::uint8_t> every_byte(256);
  std::iota(every_byte.begin(), every_byte.end(), 0);
  for (int round = 0; round < 8; ++round) {
    const DType dtype = round % 2 == 0 ? u8 : i8;
    const auto scheme = [&] {
      return Quantization{0.0005F * static_cast<float>(dice.between(1, 200)),
                          static_cast<int>(dice.between(0, 127))};
    };
    std::vector<TensorType> types(16);
    for (TensorType& type : types) type = {dtype, {256}, {}, scheme()};
    const Descriptor op = Descriptor::concat(
        types, {0, scheme(), round / 2 % 2 == 0 ? Rounding::half_even : Rounding::half_away});
    const std::vector<Tensor> inputs(types.size(), rt.upload({dtype, {256}}, every_byte));
    const std::vector<reference::Bytes> arrays(types.size(), rt.download<std::byte>(inputs[0]));
    EXPECT_EQ(rt.download<std::byte>(rt.run(op, inputs)[0]), reference::evaluate(op, arrays)[0].bits())
        << op.json();
  }
}

TEST_F(KnownValues, SplitByAnUnevenCountLeavesTheLastPieceSmaller) {
  const std::vector<Tensor> pieces = rt.split(counting({10}), {.count = 3});
  expect(pieces.at(0), {4}, {0, 1, 2, 3});
  expect(pieces.at(1), {4}, {4, 5, 6, 7});
  expect(pieces.at(2), {2}, {8, 9});
}

TEST_F(KnownValues, SplitRefusesSizesThatDoNotAddUp) {
  EXPECT_ERROR(rt.split(counting({5}), {.sizes = {2, 2}}), "sizes");
}

TEST_F(KnownValues, SplitsLastPieceReachesTheEndOfEveryOtherAxis) {
  const std::vector<Tensor> pieces = rt.split(counting({2, 3}), {.axis = 1, .sizes = {0, 1, -1}});
  expect(pieces.at(0), {2, 0}, {});
  expect(pieces.at(1), {2, 1}, {0, 3});
  expect(pieces.at(2), {2, 2}, {1, 2, 4, 5});
}

TEST_F(KnownValues, InnermostFirstGather) {
  const std::string op =
      R"("type": "gather", "axis": 0, "inputs": [{"dtype": "f32", "dims": [3, 2]}, {"dtype": "u32", "dims": [2]}])";
  expect(run(op, {floats({2, 3}, {1, 2, 3, 4, 5, 6}), rt.upload<std::uint32_t>({u32, {2}}, {2, 0})})[0],
         {2, 2}, {3, 1, 6, 4});
}

TEST_F(KnownValues, InnermostFirstOneHot) {
  const std::string op = R"("type": "one_hot", "axis": 0, "depth": 3,
      "inputs": [{"dtype": "i32", "dims": [2]}, {"dtype": "f32", "dims": [1]}, {"dtype": "f32", "dims": [1]}])";
  expect(run(op, {ints({2}, {2, 0}), floats({1}, {5}), floats({1}, {1})})[0], {2, 3}, {1, 1, 5, 5, 1, 1});
}

TEST_F(KnownValues, InnermostFirstMaximumOfEachRow) {
  expect(run(R"("type": "reduce_max", "axis": 0, "dtype": "f32", "dims": [3, 2])",
             {floats({2, 3}, {1, 2, 3, 6, 5, 4})})[0],
         {2}, {3, 6});
}

TEST_F(KnownValues, InnermostFirstConcatOfBatches) {
  const std::string op = R"("type": "concat", "axis": 3,
      "inputs": [{"dtype": "f32", "dims": [2, 1, 1, 1]}, {"dtype": "f32", "dims": [2, 1, 1, 2]}])";
  expect(run(op, {floats({1, 1, 1, 2}, {1, 2}), floats({2, 1, 1, 2}, {3, 4, 5, 6})})[0], {3, 1, 1, 2},
         {1, 2, 3, 4, 5, 6});
}

TEST_F(KnownValues, InnermostFirstSplit) {
  const std::vector<Tensor> pieces =
      run(R"("type": "split", "axis": 0, "sizes": [1, 2], "dtype": "f32", "dims": [3, 2])",
          {floats({2, 3}, {1, 2, 3, 4, 5, 6})});
  expect(pieces.at(0), {2, 1}, {1, 4});
  expect(pieces.at(1), {2, 2}, {2, 3, 5, 6});
}

}  // namespace
}  // namespace kiln::test
