// Matrix products and convolutions, worked out by hand. They hold the reference to account as well as the
// device.
#include "tests/device/literal.h"

namespace kiln::test {
namespace {

TEST(ProductValues, MatmulTakesVectorsAndBatches) {
  const std::string matrix = "f32[2,3] 1 2 3 4 5 6";
  EXPECT_TRUE(gives(op::matmul(), {matrix, "f32[3,2] 1 0 0 1 -1 2"}, "f32[2,2] -2 8 -2 17"));
  EXPECT_TRUE(gives(op::matmul(), {matrix, "f32[3] 1 0 -2"}, "f32[2] -5 -8"));
  EXPECT_TRUE(gives(op::matmul(), {"f32[2] 2 -1", matrix}, "f32[3] -2 -1 0"));
  EXPECT_TRUE(gives(op::matmul(), {"bf16[2] 2 -1", "bf16[2] 3 4"}, "bf16[] 2"));
  EXPECT_TRUE(
      gives(op::matmul(), {"f32[2,1,1,2] 1 2 3 4", "f32[3,2,1] 1 0 0 1 1 1"}, "f32[2,3,1,1] 1 2 3 3 4 7"));
  EXPECT_TRUE(gives(op::matmul(), {"f32[2,0]", "f32[0,2]"}, "f32[2,2] 0 0 0 0"));
  EXPECT_TRUE(gives(op::matmul(), {"f32[0,2]", matrix}, "f32[0,3]"));
}

TEST(ProductValues, HalvesSumInF32) {
  EXPECT_TRUE(
      gives(op::matmul(), {"f16[1,3] 60000 60000 -60000", "f16[3,2] 1 2 1 -2 1 1"}, "f16[1,2] 60000 -60000"));
}

TEST(ProductValues, BytesLoseTheirZeroPointsAndNeverSaturate) {
  EXPECT_TRUE(gives(op::matmul(), {"u8[1,2] 255 255", "i8[2,2] 127 -128 127 -128"}, "i32[1,2] 64770 -65280"));
  EXPECT_TRUE(gives(op::matmul(), {"u8[1,2]@0.5,255 0 1", "i8[2,1]@2,-128 127 -127"}, "i32[1,1] -65279"));
  EXPECT_TRUE(gives(op::matmul_integer(), {"u8[2,2] 1 2 3 5", "i8[2,2] 1 2 3 4", "u8[2] 1 2", "i8[2] -1 2"},
                    "i32[2,2] 4 2 14 6"));
  EXPECT_TRUE(
      gives(op::matmul_integer(), {"u8[2,1,2] 1 2 3 5", "u8[2] 1 2", "u8[2,1,1] 1 2"}, "i32[2,1] 2 7"));
}

TEST(ProductValues, ConvTakesStepsPaddingDilationAndGroups) {
  const std::string row = "f32[1,1,5] 1 2 3 4 5";
  EXPECT_TRUE(gives(op::conv({{2}, {}, {2}, {1}}), {row, "f32[1,1,3] 100 10 1"}, "f32[1,1,3] 1 123 345"));
  EXPECT_TRUE(gives(op::conv({.dilations = {3}}), {row, "f32[2,1,2] 10 1 1 -1", "f32[2] 0.5 3"},
                    "f32[1,2,2] 14.5 25.5 0 0"));
  EXPECT_TRUE(gives(op::conv({.groups = 2}),
                    {"f16[1,2,1,2] 1 2 3 4", "f16[4,1,1,2] 1 0 0 1 1 1 1 -1", "f16[4] 10 20 30 40"},
                    "f16[1,4,1,1] 11 22 37 39"));
  EXPECT_TRUE(gives(op::conv(), {"f32[1,0,2]", "f32[1,0,1]", "f32[1] 7"}, "f32[1,1,2] 7 7"));
}

TEST(ProductValues, BytesArePaddedWithTheirZeroPoint) {
  const ConvOptions padded{.before = {1}, .after = {1}};
  EXPECT_TRUE(gives(op::conv(padded), {"i8[1,1,2]@1,-3 -2 0", "u8[1,1,2]@1,1 11 2", "i32[1] 100"},
                    "i32[1,1,3] 101 113 130"));
  EXPECT_TRUE(gives(op::conv_integer(padded),
                    {"u8[1,1,2] 8 10", "i8[2,1,2] 11 2 0 1", "u8[] 7", "i8[2] 1 -1"},
                    "i32[1,2,3] 1 13 30 2 7 3"));
}

TEST(ProductValues, ATransposedConvSpreadsEachInputOverAWindow) {
  const std::string row = "f32[1,1,3] 1 2 3";
  const std::string three = "f32[1,1,3] 1 10 100";
  EXPECT_TRUE(gives(op::conv_transpose(), {row, three}, "f32[1,1,5] 1 12 123 230 300"));
  EXPECT_TRUE(gives(op::conv_transpose({{2}}), {row, three}, "f32[1,1,7] 1 10 102 20 203 30 300"));
  EXPECT_TRUE(gives(op::conv_transpose({{2}, {}, {1}, {1}, 1, {1}}), {row, three},
                    "f32[1,1,6] 10 102 20 203 30 300"));
  EXPECT_TRUE(gives(op::conv_transpose({{2}, {}, {1}, {1}}), {row, "f32[1,1,4] 1 10 100 1000"},
                    "f32[1,1,6] 10 102 1020 203 2030 300"));
  EXPECT_TRUE(gives(op::conv_transpose({{2}, {2}}), {"f32[1,1,2] 1 2", three, "f32[1] 0.5"},
                    "f32[1,1,7] 1.5 0.5 12.5 0.5 120.5 0.5 200.5"));
  EXPECT_TRUE(gives(op::conv_transpose({.steps = {1, 2}, .groups = 2}),
                    {"u8[1,2,1,1]@1,1 3 4", "i8[2,2,1,2] 1 2 3 4 5 6 7 -8"},
                    "i32[1,4,1,2] 2 4 6 8 15 18 21 -24"));
}

TEST(ProductValues, AnInfiniteInputReachesOnlyItsOwnWindow) {
  EXPECT_TRUE(gives(op::conv_transpose({{2}}), {"f32[1,1,3] 1 inf 3", "f32[1,1,3] 1 -1 2"},
                    "f32[1,1,7] 1 -1 inf -inf inf -3 6"));
  EXPECT_TRUE(
      gives(op::conv_transpose({{3}}), {"f16[1,1,2] nan 3", "f16[1,1,2] 1 2"}, "f16[1,1,5] nan nan 0 3 6"));
}

}  // namespace
}  // namespace kiln::test
