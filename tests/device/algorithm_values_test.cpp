// Attention, sorts, scans, scatters and bits, worked out by hand. They hold the reference to account as well
// as the device.
#include <numeric>

#include <gmock/gmock.h>
#include <kiln/graph.h>

#include "tests/device/harness.h"
#include "tests/device/literal.h"
#include "tests/support/errors.h"

namespace kiln::test {
namespace {

TEST(AttentionValues, ACausalQuerySeesThePastAndAMaskedRowGivesZeros) {
  const std::string q = "f32[1,1,2,1] 0 0";
  const std::string k = "f32[1,1,3,1] 1 2 3";
  const std::string v = "f32[1,1,3,1] 2 4 12";
  EXPECT_TRUE(gives(op::attention(), {q, k, v}, "f32[1,1,2,1] ~6 ~6"));
  EXPECT_TRUE(gives(op::attention({.causal = true}), {q, k, v}, "f32[1,1,2,1] ~3 ~6"));
  EXPECT_TRUE(gives(op::attention(), {q, k, v, "bool[2,3] 0 0 0 1 0 1"}, "f32[1,1,2,1] 0 ~7"));
  EXPECT_TRUE(gives(op::attention(), {q, k, v, "f32[2,1] -inf 0"}, "f32[1,1,2,1] 0 ~6"));
}

TEST(AttentionValues, NeighbouringHeadsShareTheirKeys) {
  EXPECT_TRUE(gives(op::attention({.score_scale = 100}),
                    {"f32[1,4,1,1] 1 -1 1 -1", "f32[1,2,2,1] 0 1 0 1", "f32[1,2,2,1] 1 2 3 4"},
                    "f32[1,4,1,1] ~2 ~1 ~4 ~3"));
  const auto problem = [](const TensorType& k) {
    return error_of([&] { Descriptor::of(op::attention(), {{DType::f32, {1, 4, 5, 8}}, k, k}); });
  };
  EXPECT_THAT(problem({DType::f32, {1, 3, 5, 8}}),
              testing::HasSubstr("4 heads, which must be a multiple of the 3"));
  EXPECT_THAT(problem({DType::f32, {1, 4, 5, 9}}), testing::HasSubstr("axis 3 of q"));
}

TEST(AttentionValues, ItIsOneLaunchWithNoWorkspaceAfterAPast) {
  Graph graph;
  const auto heads = [&](const Dim& length) {
    return graph.input(TensorType::named(DType::f32, {1, 2, length, 16}));
  };
  const auto joined = [&] { return graph.apply(op::concat({.axis = 2}), {heads("past"), heads("length")}); };
  graph.output(graph.apply(op::attention({.causal = true}), {heads("length"), joined(), joined()}));
  const Plan plan = shared_runtime().compile(graph.descriptor());
  for (const std::int64_t length : {1, 4096}) {
    EXPECT_EQ(plan.launch_count({{"past", 4096}, {"length", length}}), 1);
    EXPECT_EQ(plan.workspace_bytes({{"past", 4096}, {"length", length}}), 0);
  }
}

TEST(SortValues, ATieTakesTheLowerIndexAndNanIsLargest) {
  const Tensor x = tensor_from("f32[7] 2 nan -0 -inf 2 0 inf");
  const std::vector<Tensor> best = shared_runtime().run(Descriptor::of(op::top_k(4), {x.type()}), {x});
  EXPECT_TRUE(holds(best[0], "f32[4] nan inf 2 2"));
  EXPECT_TRUE(holds(best[1], "i64[4] 1 6 0 4"));
  const std::vector<Tensor> all = shared_runtime().run(Descriptor::of(op::sort(), {x.type()}), {x});
  EXPECT_TRUE(holds(all[0], "f32[7] -inf -0 0 2 2 inf nan"));
  EXPECT_TRUE(holds(all[1], "i64[7] 3 2 5 0 4 6 1"));
  EXPECT_THAT(error_of([&] { Descriptor::of(op::top_k(8), {x.type()}); }), testing::HasSubstr("k is 8"));
}

TEST(SortValues, SuppressionKeepsAnOverlapThatEqualsTheThreshold) {
  const auto kept = [](const std::string& limit, const std::string& overlap, const std::string& expected) {
    return gives(op::non_max_suppression(),
                 {"f32[1,3,4] 0 0 2 2 2 1 0 0 5 5 6 6", "f32[1,1,3] 2 3 1", limit, overlap}, expected);
  };
  EXPECT_TRUE(kept("i64[] 9", "f32[] 0.5", "i64[1,1,3] 1 0 2"));
  EXPECT_TRUE(kept("i64[] 9", "f32[] 0.25", "i64[1,1,3] 1 -1 2"));
  EXPECT_TRUE(kept("i64[] 1", "f32[] 0.5", "i64[1,1,3] 1 -1 -1"));
}

TEST(ScanValues, AnExclusiveSumIsNoSubtraction) {
  EXPECT_TRUE(gives(op::cumsum({.exclusive = true}), {"f32[3] 1 inf 2"}, "f32[3] 0 1 inf"));
  EXPECT_TRUE(gives(op::cumsum({1, true, true}), {"u8[2,3] 1 2 3 4 200 100"}, "u8[2,3] 5 3 0 44 100 0"));
  EXPECT_TRUE(gives(op::cumprod(), {"i32[3,1] 2 -3 4"}, "i32[3,1] 2 -6 -24"));
}

TEST(ScanValues, ALongLineRunsInParts) {
  Runtime& rt = shared_runtime();
  std::vector<int> counts(70'001, 1);
  const Tensor ones = rt.upload<int>({DType::i32, {70'001}}, counts);
  std::iota(counts.begin(), counts.end(), 1);
  EXPECT_EQ(rt.download<int>(rt.apply(op::cumsum(), {ones})), counts);
}

TEST(ScatterValues, RepeatedPlacesComeInOrderAndBadOnesAreReported) {
  const std::vector<std::string> repeats{"f32[3] 1 2 3", "i64[3] 0 -3 2", "f32[3] 10 20 30"};
  EXPECT_TRUE(gives(op::scatter_elements(), repeats, "f32[3] 20 2 30"));
  EXPECT_TRUE(gives(op::scatter_elements({.reduction = ScatterReduction::add}), repeats, "f32[3] 31 2 33"));
  const std::vector<std::string> outside{"i8[2,2] 1 2 3 4", "i32[2,1] 2 0", "i8[2,2] 5 6 7 8"};
  EXPECT_TRUE(gives(op::scatter_nd({}, OutOfRange::zero), outside, "i8[2,2] 7 8 3 4"));
  EXPECT_TRUE(gives(op::scatter_nd({}, OutOfRange::clamp), outside, "i8[2,2] 7 8 5 6"));
  Runtime& rt = shared_runtime();
  EXPECT_THROW(
      rt.download<std::int8_t>(rt.apply(
          op::scatter_nd(), {tensor_from(outside[0]), tensor_from(outside[1]), tensor_from(outside[2])})),
      IndexError);
  EXPECT_THROW(rt.check(), IndexError);
}

TEST(BitValues, ShiftsLoseAllBitsAndKeepASign) {
  EXPECT_TRUE(gives(op::left_shift(), {"u8[3] 129 1 1", "u8[3] 1 7 8"}, "u8[3] 2 128 0"));
  EXPECT_TRUE(gives(op::right_shift(), {"i32[4] -9 -9 9 9", "i32[4] 1 40 32 -1"}, "i32[4] -5 -1 0 0"));
  EXPECT_TRUE(gives(op::bit_cast(DType::i32), {"f32[2] 1 -0"}, "i32[2] 1065353216 -2147483648"));
}

TEST(BitValues, FourBitValuesLieLowFirst) {
  const Op blocks = op::dequantize({.axis = 0, .block_size = 2, .bits = 4});
  EXPECT_TRUE(gives(blocks, {"u8[3] 16 249 136", "f32[3] 1 2 3"}, "f32[6] -8 -7 2 14 0 0"));
  EXPECT_TRUE(gives(blocks, {"u8[3] 16 249 136", "f32[3] 1 2 3", "u8[2] 144 7"}, "f32[6] 0 1 0 12 3 3"));
}

}  // namespace
}  // namespace kiln::test
