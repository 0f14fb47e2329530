// Resizes, worked out by hand. They hold the reference to account as well as the device.
#include "tests/device/literal.h"

namespace kiln::test {
namespace {

TEST(ResizeValues, NearestBreaksExactTiesAsAsked) {
  const std::string row = "i64[4] 0 1 2 3";
  EXPECT_TRUE(gives(op::resize({{2}}), {row}, "i64[2] 0 2"));
  EXPECT_TRUE(gives(op::resize({.shape = {2}, .nearest = Nearest::round_prefer_ceil}), {row}, "i64[2] 1 3"));
  EXPECT_TRUE(
      gives(op::resize({.shape = {6}, .coordinates = Coordinates::asymmetric, .nearest = Nearest::floor}),
            {row}, "i64[6] 0 0 1 2 2 3"));
  EXPECT_TRUE(
      gives(op::resize({.shape = {7}, .coordinates = Coordinates::align_corners, .nearest = Nearest::ceil}),
            {row}, "i64[7] 0 1 1 2 2 3 3"));
  EXPECT_TRUE(gives(op::resize({{2, 4}}), {"u8[1,2]@0.5,7 1 2"}, "u8[2,4]@0.5,7 1 1 2 2 1 1 2 2"));
}

TEST(ResizeValues, AScaleIsTheFractionThatWasMeant) {
  EXPECT_TRUE(
      gives(op::resize({.scales = {0.7F}, .coordinates = Coordinates::asymmetric, .nearest = Nearest::floor}),
            {"u8[10] 0 1 2 3 4 5 6 7 8 9"}, "u8[7] 0 1 2 4 5 7 8"));
  // It also sets the places, though the extent is rounded down.
  ResizeOptions options{.scales = {0.625}, .mode = Interpolation::linear};
  EXPECT_TRUE(gives(op::resize(options), {"f32[4] 0 10 20 30"}, "f32[2] ~3 ~19"));
  options.coordinates = Coordinates::half_pixel_symmetric;
  EXPECT_TRUE(gives(op::resize(options), {"f32[4] 0 10 20 30"}, "f32[2] ~7 ~23"));
}

TEST(ResizeValues, LinearTakesEachKindOfCoordinates) {
  const auto linear = [](std::int64_t extent, Coordinates coordinates) {
    return op::resize({.shape = {extent}, .mode = Interpolation::linear, .coordinates = coordinates});
  };
  const std::string row = "f16[2] 4 8";
  EXPECT_TRUE(gives(linear(4, Coordinates::half_pixel), {row}, "f16[4] 4 5 7 8"));
  EXPECT_TRUE(gives(linear(4, Coordinates::asymmetric), {row}, "f16[4] 4 6 8 8"));
  EXPECT_TRUE(gives(linear(5, Coordinates::align_corners), {row}, "f16[5] 4 5 6 7 8"));
  EXPECT_TRUE(gives(linear(1, Coordinates::half_pixel), {row}, "f16[1] 6"));
  EXPECT_TRUE(gives(linear(1, Coordinates::pytorch_half_pixel), {row}, "f16[1] 4"));
  EXPECT_TRUE(gives(linear(4, Coordinates::half_pixel), {"f32[2] nan 8"}, "f32[4] nan nan nan 8"));
}

TEST(ResizeValues, IntegersRoundToEvenAndSaturate) {
  EXPECT_TRUE(gives(op::resize({.shape = {4}, .mode = Interpolation::linear}), {"i8[2]@0.5,3 -2 0"},
                    "i8[4]@0.5,3 -2 -2 0 0"));
  EXPECT_TRUE(
      gives(op::resize({.shape = {4}, .mode = Interpolation::cubic}), {"u8[2] 0 255"}, "u8[4] 0 58 197 255"));
}

TEST(ResizeValues, CornersAreAlignedWhereAScaleGivesAFractionalExtent) {
  const auto scaled = [](double scale) {
    return op::resize(
        {.scales = {scale}, .mode = Interpolation::linear, .coordinates = Coordinates::align_corners});
  };
  EXPECT_TRUE(gives(scaled(0.625), {"f32[4] 0 7 14 21"}, "f32[2] 0 21"));
  EXPECT_TRUE(gives(scaled(1.75), {"f32[2] 0 10"}, "f32[3] 0 5 10"));
  EXPECT_TRUE(gives(scaled(1.5), {"f32[2] 0 10"}, "f32[3] 0 5 10"));
}

TEST(ResizeValues, CubicRepeatsTheEdgeOrLeavesItOut) {
  ResizeOptions options{.shape = {2}, .mode = Interpolation::cubic, .cubic_coefficient = -0.5};
  EXPECT_TRUE(gives(op::resize(options), {"f32[4] 17 0 0 34"}, "f32[2] 8.5 17"));
  options.exclude_outside = true;
  EXPECT_TRUE(gives(op::resize(options), {"f32[4] 17 0 0 34"}, "f32[2] ~9 ~18"));
}

TEST(ResizeValues, AntialiasingWidensTheFilter) {
  ResizeOptions options{.shape = {2}, .mode = Interpolation::linear, .antialias = true};
  EXPECT_TRUE(gives(op::resize(options), {"f32[4] 0 0 56 0"}, "f32[2] 7 21"));
  options.exclude_outside = true;
  EXPECT_TRUE(gives(op::resize(options), {"f32[4] 0 0 56 0"}, "f32[2] ~8 ~24"));
}

TEST(ResizeValues, CropsAndKeepsTheAspectRatio) {
  EXPECT_TRUE(gives(op::resize({.shape = {5},
                                .mode = Interpolation::linear,
                                .coordinates = Coordinates::tf_crop_and_resize,
                                .roi = {1.25, 0.25},
                                .extrapolation_value = -1}),
                    {"f32[3] 0 2 6"}, "f32[5] -1 6 4 2 1"));
  const std::string image = "u8[1,2,4] 0 1 2 3 4 5 6 7";
  EXPECT_TRUE(gives(op::resize({.shape = {2, 2}, .axes = {-1, 1}, .aspect_ratio = AspectRatio::not_larger}),
                    {image}, "u8[1,1,2] 0 2"));
  EXPECT_TRUE(gives(op::resize({.shape = {1, 1}, .axes = {1, 2}, .aspect_ratio = AspectRatio::not_smaller}),
                    {image}, "u8[1,1,2] 0 2"));
}

}  // namespace
}  // namespace kiln::test
