// Results of the wider ops, worked out by hand. They hold the reference to account as well as the device.
#include "tests/device/literal.h"
#include "tests/support/errors.h"

namespace kiln::test {
namespace {

using enum DType;

constexpr std::int64_t far_end = std::numeric_limits<std::int64_t>::max();

TEST(WiderValues, SliceClampsAndStepsBackwards) {
  EXPECT_TRUE(gives(op::slice({{-1, 1}, {-far_end, far_end}, {1, 0}, {-2, 1}}),
                    {"i32[2,5] 0 1 2 3 4 5 6 7 8 9"}, "i32[1,3] 9 7 5"));
  EXPECT_TRUE(gives(op::slice({{2}, {1}}), {"f32[3] 1 2 3"}, "f32[0]"));
  EXPECT_TRUE(gives(op::slice({{1}, {far_end}, {0}, {far_end}}), {"u8[3] 1 2 3"}, "u8[1] 2"));
}

TEST(WiderValues, MovesKeepBitsAndQuantization) {
  EXPECT_TRUE(gives(op::transpose(), {"f64[2,3] 1 -0.0 nan 4 5 1e-320"}, "f64[3,2] 1 4 -0.0 5 nan 1e-320"));
  EXPECT_TRUE(gives(op::reshape({0, -1}), {"u8[2,1,2]@0.5,7 1 2 3 4"}, "u8[2,2]@0.5,7 1 2 3 4"));
  EXPECT_TRUE(gives(op::reshape({3, 0}, true), {"f32[0,2]"}, "f32[3,0]"));
  EXPECT_TRUE(gives(op::identity(), {"bf16[] -0.0"}, "bf16[] -0.0"));
}

TEST(WiderValues, BroadcastAndTileRepeat) {
  EXPECT_TRUE(gives(op::broadcast({2, 1, 2}), {"i16[2,1] 5 6"}, "i16[2,2,2] 5 5 6 6 5 5 6 6"));
  EXPECT_TRUE(gives(op::tile({2, 2}), {"bool[1,2] 1 0"}, "bool[2,4] 1 0 1 0 1 0 1 0"));
}

TEST(WiderValues, PadTakesEachMode) {
  EXPECT_TRUE(gives(op::pad({{2}, {1}, Padding::edge}), {"f32[3] 1 2 3"}, "f32[6] 1 1 1 2 3 3"));
  EXPECT_TRUE(gives(op::pad({{5}, {1}, Padding::reflect}), {"f32[3] 1 2 3"}, "f32[9] 2 1 2 3 2 1 2 3 2"));
  EXPECT_TRUE(gives(op::pad({{4}, {-1}, Padding::wrap}), {"f32[3] 1 2 3"}, "f32[6] 1 2 1 2 1 2"));
  EXPECT_TRUE(gives(op::pad({{1, -1}, {0, 1}}), {"u8[1,2]@0.5,7 1 2"}, "u8[2,2]@0.5,7 7 7 2 7"));
  EXPECT_TRUE(gives(op::pad({.before = {1}, .after = {1}, .value = -reference::unbounded}), {"f16[0]"},
                    "f16[2] -inf -inf"));
}

TEST(WiderValues, PoolsTakeStepsPaddingAndDilation) {
  const std::string row = "f32[1,1,5] -1 -2 -6 -4 -5";
  EXPECT_TRUE(gives(op::max_pool({{3}, {2}, {}, {1}, {1}}), {row}, "f32[1,1,3] -1 -2 -4"));
  EXPECT_TRUE(gives(op::max_pool({.window = {2}, .dilations = {3}}), {row}, "f32[1,1,2] -1 -2"));
  EXPECT_TRUE(gives(op::max_pool({{2, 2}, {1, 2}}), {"i8[1,1,2,4]@0.5,3 1 -2 3 4 -5 6 -7 -8"},
                    "i8[1,1,1,2]@0.5,3 6 4"));
  EXPECT_TRUE(gives(op::average_pool({{3}, {2}, {}, {1}, {1}}), {row}, "f32[1,1,3] -1.5 -4 -4.5"));
  EXPECT_TRUE(gives(op::average_pool({{3}, {2}, {}, {1}, {1}}, true), {row}, "f32[1,1,3] -1 -4 -3"));
  // Bytes round to an even distance from their zero point, which is also their padding.
  EXPECT_TRUE(gives(op::average_pool({{2}, {}, {}, {1}}, true), {"u8[1,1,4]@0.5,3 7 8 255 255"},
                    "u8[1,1,4]@0.5,3 5 7 131 255"));
  EXPECT_TRUE(gives(op::average_pool({{2}, {}, {}, {1}}), {"i8[1,1,3] -7 -8 -128"}, "i8[1,1,3] -7 -8 -68"));
  // What hangs over the padding never counts, and no window starts there.
  EXPECT_TRUE(gives(op::average_pool({{2}, {2}, {}, {}, {}, true}, true), {row}, "f32[1,1,3] -1.5 -5 -5"));
  EXPECT_TRUE(gives(op::max_pool({{2}, {3}, {}, {}, {1}, true}), {row}, "f32[1,1,2] -1 -4"));
  EXPECT_ERROR(Descriptor::of(op::max_pool({{7}}), {{f32, {1, 1, 5}}}), "does not fit axis 2");
  EXPECT_ERROR(Descriptor::of(op::max_pool({.window = {2}, .after = {2}}), {{f32, {1, 1, 5}}}),
               "a whole window");
  EXPECT_ERROR(Descriptor::of(op::max_pool({{2, 2}}), {{f32, {1, 1, 5}}}), "1 spatial axes");
}

TEST(WiderValues, BlocksMoveBetweenDepthAndSpace) {
  const std::string deep = "u8[1,8,1,1] 0 1 2 3 4 5 6 7";
  EXPECT_TRUE(gives(op::depth_to_space(2), {deep}, "u8[1,2,2,2] 0 2 4 6 1 3 5 7"));
  EXPECT_TRUE(gives(op::depth_to_space(2, BlockOrder::crd), {deep}, "u8[1,2,2,2] 0 1 2 3 4 5 6 7"));
  EXPECT_TRUE(gives(op::space_to_depth(2), {"u8[1,2,2,2] 0 2 4 6 1 3 5 7"}, deep));
}

TEST(WiderValues, GatherElementsAndNdWrapOnce) {
  EXPECT_TRUE(gives(op::gather_elements({1, OutOfRange::zero}), {"u8[2,2]@1,9 1 2 3 4", "i64[2,2] -1 0 2 -3"},
                    "u8[2,2]@1,9 2 1 9 9"));
  EXPECT_TRUE(gives(op::gather_nd({0, OutOfRange::clamp}), {"f32[2,2] 1 2 3 4", "i32[3,2] 1 0 -2 -1 5 -9"},
                    "f32[3] 3 2 3"));
  EXPECT_TRUE(gives(op::gather_nd({.batch_dims = 1}), {"i32[2,2,2] 0 1 2 3 4 5 6 7", "i64[2,1] 1 0"},
                    "i32[2,2] 2 3 4 5"));
}

TEST(WiderValues, GatherElementsAndNdReportABadIndex) {
  Runtime& rt = shared_runtime();
  const Tensor data = tensor_from("f32[2,3] 1 2 3 4 5 6");
  const Tensor indices = tensor_from("i32[1,2] 1 41");
  for (const Op& gather : {op::gather_elements({.axis = 1}), op::gather_nd()}) {
    EXPECT_ERROR(rt.download<float>(rt.apply(gather, {data, indices})), "index 41");
    EXPECT_THROW(rt.check(), IndexError);
  }
}

TEST(WiderValues, ReductionsOfNothingGiveTheirIdentity) {
  EXPECT_TRUE(gives(op::reduce_min({.axis = 1}), {"f16[2,0]"}, "f16[2] inf inf"));
  EXPECT_TRUE(gives(op::reduce_prod({.keep_dims = true}), {"i32[0]"}, "i32[1] 1"));
  EXPECT_TRUE(gives(op::reduce_mean(), {"f32[0]"}, "f32[] nan"));
  EXPECT_TRUE(gives(op::reduce_mean(), {"i32[0]"}, "i32[] 0"));
}

TEST(WiderValues, ReductionsPropagateNan) {
  EXPECT_TRUE(gives(op::reduce_min({.axis = 1}), {"f32[3,2] 1 nan -inf 3 0 -0.0"}, "f32[3] nan -inf -0.0"));
  EXPECT_TRUE(gives(op::reduce_sum({.axis = 0}), {"f32[2,3] inf inf 1 -inf 1 2"}, "f32[3] nan inf 3"));
}

TEST(WiderValues, IntegerReductionsWrapButAMeanDoesNot) {
  EXPECT_TRUE(gives(op::reduce_sum(), {"i8[3] 100 100 100"}, "i8[] 44"));
  EXPECT_TRUE(gives(op::reduce_prod(), {"u16[2] 65535 65535"}, "u16[] 1"));
  EXPECT_TRUE(
      gives(op::reduce_mean({.axis = 1}), {"i32[2,2] 2147483647 2147483645 -3 0"}, "i32[2] 2147483646 -1"));
  EXPECT_TRUE(gives(op::reduce_min({.axis = 1}), {"i8[1,2]@0.5,3 -128 5"}, "i8[1]@0.5,3 -128"));
}

TEST(WiderValues, HalvesAccumulateInF32) {
  EXPECT_TRUE(gives(op::reduce_sum(), {"f16[5] 2048 1 1 1 1"}, "f16[] 2052"));
  EXPECT_TRUE(gives(op::reduce_mean(), {"f16[2] 60000 60000"}, "f16[] 60000"));
}

TEST(WiderValues, ArgMaxTakesTheFirstOfATieAndTheFirstNan) {
  const std::string rows = "f32[4,4] 1 7 7 2  inf nan 3 nan  -inf -inf -inf -inf  -0.0 0 -0.0 -1";
  EXPECT_TRUE(gives(op::arg_max({.axis = 1}), {rows}, "i64[4] 1 1 0 0"));
  EXPECT_TRUE(gives(op::arg_max({1, true, true}), {rows}, "i64[4,1] 2 3 3 2"));
  EXPECT_TRUE(gives(op::arg_min(),
                    {"u64[3,2] 18446744073709551615 4 9223372036854775808 4 9223372036854775809 5"},
                    "i64[2] 1 0"));
}

TEST(WiderValues, SoftmaxTakesLargeAndMaskedInputs) {
  const std::string rows = "f32[4,2] 10000 10001  -inf 3  -inf -inf  nan 1";
  EXPECT_TRUE(gives(op::softmax(), {rows}, "f32[4,2] ~0.26894142 ~0.73105858 0 ~1 nan nan nan nan"));
  EXPECT_TRUE(gives(op::log_softmax(0), {"f32[2,2] 10000 0 10001 -200"},
                    "f32[2,2] ~-1.3132617 ~0 ~-0.3132617 ~-200"));
}

TEST(WiderValues, ASoftmaxInPartsTakesPartsThatAreMaskedWhole) {
  Runtime& rt = shared_runtime();
  constexpr std::int64_t length = 140'003;
  std::vector<float> rows(2 * length, -INFINITY);
  for (const std::int64_t at : {std::int64_t{70'000}, length - 1}) rows[at] = 5e4F;
  const std::vector<float> shares =
      rt.download<float>(rt.apply(op::softmax(), {rt.upload({f32, {2, length}}, rows)}));
  EXPECT_EQ(shares[70'000], 0.5F);
  EXPECT_EQ(shares[length - 1], 0.5F);
  EXPECT_EQ(std::ranges::count(shares, 0.0F), length - 2);
  EXPECT_EQ(std::ranges::count_if(shares, [](float share) { return std::isnan(share); }), length);
}

TEST(WiderValues, NormsKeepASmallSpreadAroundALargeMean) {
  EXPECT_TRUE(gives(op::layer_norm({.epsilon = 0}),
                    {"f32[1,4] 9999 10001 9999 10001", "f16[4] 1 2 3 4", "f32[] 10"},
                    "f32[1,4] ~9 ~12 ~7 ~14"));
  EXPECT_TRUE(gives(op::layer_norm({.axis = 0}), {"f32[2,2] 4 4 4 4", "f32[2] 1 2"}, "f32[2,2] 0 0 0 0"));
  EXPECT_TRUE(gives(op::rms_norm(), {"f16[2] 1000 -7000", "f16[2] 5 5"}, "f16[2] 1 -7"));
}

TEST(WiderValues, FunctionsTakeTheEndsOfTheirDomains) {
  EXPECT_TRUE(
      gives(op::exp(), {"f32[6] 1 -inf inf nan 89 88"}, "f32[6] ~2.7182818 0 inf nan inf ~1.6516363e38"));
  EXPECT_TRUE(gives(op::log(), {"f32[5] 0 -1 inf 2 1e-40"}, "f32[5] -inf nan inf ~0.69314718 ~-92.10341"));
  EXPECT_TRUE(gives(op::sqrt(), {"f32[3] 2 -1 inf"}, "f32[3] ~1.4142136 nan inf"));
  EXPECT_TRUE(gives(op::rsqrt(), {"f32[3] 4 0 inf"}, "f32[3] ~0.5 inf 0"));
  EXPECT_TRUE(gives(op::erf(), {"f32[4] 0.5 -inf 1e-20 nan"}, "f32[4] ~0.52049988 -1 ~1.1283792e-20 nan"));
  EXPECT_TRUE(gives(op::tanh(), {"f32[5] 0.5 100 -inf 1e-20 nan"}, "f32[5] ~0.46211716 ~1 -1 ~1e-20 nan"));
  EXPECT_TRUE(
      gives(op::sigmoid(), {"f32[5] 1 -inf inf -50 nan"}, "f32[5] ~0.73105858 0 1 ~1.9287498e-22 nan"));
  EXPECT_TRUE(gives(op::gelu(), {"f32[4] 1 -1 inf -1e30"}, "f32[4] ~0.84134475 ~-0.15865525 inf ~0"));
  EXPECT_TRUE(gives(op::gelu(Approximation::tanh), {"f32[3] 1 1e30 -1e30"}, "f32[3] ~0.84119199 ~1e30 ~0"));
}

TEST(WiderValues, RoundingGoesToEven) {
  EXPECT_TRUE(gives(op::round(), {"f32[6] 0.5 1.5 2.5 -0.5 8388609 nan"}, "f32[6] 0 2 2 -0.0 8388609 nan"));
  EXPECT_TRUE(gives(op::floor(), {"f16[3] -0.5 2.5 inf"}, "f16[3] -1 2 inf"));
  EXPECT_TRUE(gives(op::ceil(), {"bf16[2] -1.5 2.5"}, "bf16[2] -1 3"));
}

TEST(WiderValues, LimitsPropagateNan) {
  EXPECT_TRUE(gives(op::relu(), {"f32[3] -1 2 nan"}, "f32[3] 0 2 nan"));
  EXPECT_TRUE(gives(op::clip({-1, 0.5}), {"f32[4] -inf 0.25 3 nan"}, "f32[4] -1 0.25 0.5 nan"));
  EXPECT_TRUE(gives(op::clip({5, 2}), {"i8[2] -128 127"}, "i8[2] 2 2"));
  EXPECT_TRUE(gives(op::min(), {"f32[3] nan 1 -inf", "f32[3] 1 nan 2"}, "f32[3] nan nan -inf"));
  EXPECT_TRUE(gives(op::max(), {"f16[3] nan 1 -inf", "f16[3] 1 nan 2"}, "f16[3] nan nan 2"));
}

TEST(WiderValues, IntegersWrap) {
  EXPECT_TRUE(gives(op::neg(), {"i32[2] -2147483648 5"}, "i32[2] -2147483648 -5"));
  EXPECT_TRUE(gives(op::abs(), {"i8[2] -128 -5"}, "i8[2] -128 5"));
  EXPECT_TRUE(gives(op::add(), {"i64[] 9223372036854775807", "i64[] 1"}, "i64[] -9223372036854775808"));
  EXPECT_TRUE(gives(op::sub(), {"u8[2,1] 0 9", "u8[2] 1 2"}, "u8[2,2] 255 254 8 7"));
  EXPECT_TRUE(gives(op::mul(), {"u16[1] 65535", "u16[1] 65535"}, "u16[1] 1"));
}

TEST(WiderValues, DivisionNeverTraps) {
  EXPECT_TRUE(
      gives(op::div(), {"i32[4] -7 7 5 -2147483648", "i32[4] 2 -2 0 -1"}, "i32[4] -3 -3 0 -2147483648"));
  EXPECT_TRUE(gives(op::div(), {"f32[4] 1 -1 0 1", "f32[4] 0 0 0 3"}, "f32[4] inf -inf nan ~0.33333333"));
}

TEST(WiderValues, PowTakesNegativeBasesAndOtherExponents) {
  EXPECT_TRUE(gives(op::pow(), {"f32[5] -2 -2 0 nan 4", "f32[5] 3 0.5 0 0 -0.5"}, "f32[5] ~-8 nan 1 1 ~0.5"));
  EXPECT_TRUE(
      gives(op::pow(), {"i64[4] 3 2 -1 2", "i32[4] 39 -1 -3 64"}, "i64[4] 4052555153018976267 0 -1 0"));
  EXPECT_TRUE(gives(op::pow(), {"i32[3] 3 5 10", "f32[3] 5 3 0.5"}, "i32[3] 243 125 3"));
  EXPECT_TRUE(gives(op::pow(), {"i32[3] -1 -1 -1", "f32[3] 3 1e30 inf"}, "i32[3] -1 1 1"));
  EXPECT_TRUE(gives(op::pow(), {"u8[1] 3", "u64[1] 18446744073709551615"}, "u8[1] 171"));
}

TEST(WiderValues, ComparisonsWithNanAreFalse) {
  EXPECT_TRUE(gives(op::equal(), {"f32[3] nan 0 inf", "f32[3] nan -0.0 inf"}, "bool[3] 0 1 1"));
  EXPECT_TRUE(gives(op::less(), {"f16[3] nan 1 -inf", "f16[] 1"}, "bool[3] 0 0 1"));
  EXPECT_TRUE(gives(op::greater(), {"u32[2] 4294967295 1", "u32[] 1"}, "bool[2] 1 0"));
}

TEST(WiderValues, LogicAndWhereBroadcast) {
  EXPECT_TRUE(gives(op::logical_not(), {"bool[2] 0 1"}, "bool[2] 1 0"));
  EXPECT_TRUE(gives(op::logical_and(), {"bool[2,1] 0 1", "bool[2] 0 1"}, "bool[2,2] 0 0 0 1"));
  EXPECT_TRUE(gives(op::logical_or(), {"bool[2,1] 0 1", "bool[2] 0 1"}, "bool[2,2] 0 1 1 1"));
  EXPECT_TRUE(
      gives(op::where(), {"bool[2,1] 1 0", "f64[2] 1e300 -0.0", "f64[] nan"}, "f64[2,2] 1e300 -0.0 nan nan"));
}

TEST(WiderValues, CastsToIntegersTruncateAndSaturate) {
  EXPECT_TRUE(gives(op::cast(i32), {"f32[6] -1.9 1.9 2147483648 -inf nan 2147483520"},
                    "i32[6] -1 1 2147483647 -2147483648 0 2147483520"));
  EXPECT_TRUE(gives(op::cast(u64), {"bf16[4] -1 inf nan 9223372036854775808"},
                    "u64[4] 0 18446744073709551615 0 9223372036854775808"));
  EXPECT_TRUE(gives(op::cast(u8), {"i32[2] -1 257"}, "u8[2] 255 1"));
  EXPECT_TRUE(gives(op::cast(boolean), {"f32[4] -0.0 0.25 nan 256"}, "bool[4] 0 1 1 1"));
}

TEST(WiderValues, CastsToHalvesRoundToEven) {
  EXPECT_TRUE(gives(op::cast(f16), {"f32[6] 2049 2051 65519 65520 8.95e-8 nan"},
                    "f16[6] 2048 2052 65504 inf 1.1920929e-7 nan"));
  EXPECT_TRUE(gives(op::cast(bf16), {"f32[4] 257 259 3.4e38 nan"}, "bf16[4] 256 260 inf nan"));
}

TEST(WiderValues, ActivationsFollowTheirFormulas) {
  const std::string x = "f32[5] -2 -0.001 0 3 nan";
  EXPECT_TRUE(gives(op::celu(2), {x}, "f32[5] ~-1.2642411 ~-0.00099975 0 3 nan"));
  EXPECT_TRUE(gives(op::elu(2), {x}, "f32[5] ~-1.7293294 ~-0.001999 0 3 nan"));
  EXPECT_TRUE(gives(op::selu(), {x}, "f32[5] ~-1.5201665 ~-0.00175722 0 ~3.152103 nan"));
  EXPECT_TRUE(gives(op::hard_sigmoid(), {x}, "f32[5] ~0.1 ~0.4998 0.5 1 nan"));
  EXPECT_TRUE(gives(op::hard_swish(), {x}, "f32[5] ~-0.3333333 ~-0.00049983336 0 3 nan"));
  EXPECT_TRUE(gives(op::leaky_relu(), {x}, "f32[5] ~-0.02 ~-0.00001 0 3 nan"));
  EXPECT_TRUE(gives(op::mish(), {x}, "f32[5] ~-0.2525015 ~-0.00059968 0 ~2.986535 nan"));
  EXPECT_TRUE(gives(op::softplus(), {"f32[4] -20 0 200 nan"}, "f32[4] ~2.0611537e-9 ~0.6931472 200 nan"));
  EXPECT_TRUE(gives(op::softsign(), {"f16[3] -1 0 3"}, "f16[3] -0.5 0 0.75"));
  EXPECT_TRUE(gives(op::swish(0.5), {x}, "f32[5] ~-0.5378828 ~-0.000499875 0 ~2.4527234 nan"));
  EXPECT_TRUE(gives(op::thresholded_relu(), {"bf16[3] 1 1.5 nan"}, "bf16[3] 0 1.5 0"));
  EXPECT_TRUE(gives(op::prelu(), {"i32[2,2] -3 4 5 -6", "i32[2] 2 -1"}, "i32[2,2] -6 4 5 6"));
  EXPECT_TRUE(gives(op::prelu(), {"f32[3] -2 2 nan", "f32[] 0.25"}, "f32[3] -0.5 2 nan"));
}

TEST(WiderValues, QuantizeRoundsToEvenAndSaturates) {
  EXPECT_TRUE(gives(op::quantize({u8, Quantization{2, 11}}), {"f32[6] 1 3 5 -100 1e30 inf"},
                    "u8[6]@2,11 11 13 13 0 255 255"));
  EXPECT_TRUE(gives(op::quantize({.axis = 0}), {"f32[2,2] 1 -1000 1 3", "f32[2] 0.5 2", "i8[2] 0 -5"},
                    "i8[2,2] 2 -128 -5 -3"));
  // Multiplying by the reciprocal would give 16 and 24.
  EXPECT_TRUE(gives(op::quantize(), {"f32[2] 1.55 2.35", "f32[] 0.1"}, "u8[2] 15 23"));
  // In the scale's dtype, 682.67 is 682.5 and 66.67 is 66.5.
  EXPECT_TRUE(gives(op::quantize({.dtype = DType::i16}), {"f16[1] 2048", "f16[] 3"}, "i16[1] 682"));
  EXPECT_TRUE(gives(op::quantize(), {"f32[1] 200", "bf16[] 3"}, "u8[1] 66"));
  EXPECT_TRUE(gives(op::quantize(), {"bf16[1] 200", "f32[] 3"}, "u8[1] 67"));
}

TEST(WiderValues, DequantizeSubtractsTheZeroPoint) {
  EXPECT_TRUE(gives(op::dequantize({.dtype = f16}), {"u8[2]@0.5,128 0 255"}, "f16[2] -64 63.5"));
  EXPECT_TRUE(gives(op::dequantize(), {"i16[1,2] -32768 7", "f32[2] 2 0.25", "i16[2] 32767 -1"},
                    "f32[1,2] -131070 2"));
}

}  // namespace
}  // namespace kiln::test
