// Results that must be exact, because a floor, a cast or a norm would make much of their last bit.
#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include <gmock/gmock.h>
#include <kiln/graph.h>

#include "runtime/core/runtime_state.h"
#include "tests/device/literal.h"

namespace kiln::test {
namespace {

using Floats = std::vector<float>;

/// The first output under the device's own rules, and under a GPU's, whose kernels round by other means.
std::vector<Floats> results_of(const Descriptor& descriptor, const std::vector<Floats>& arrays) {
  Runtime& rt = shared_runtime();
  std::vector<Tensor> inputs;
  inputs.reserve(arrays.size());
  for (const Floats& array : arrays)
    inputs.push_back(rt.upload<float>(descriptor.inputs()[inputs.size()], array));
  std::vector<Floats> results;
  for (const Plan& plan :
       {rt.compile(descriptor), detail::compile_tuned(rt, descriptor, {{}, find_target("generic")})}) {
    const std::vector outputs{rt.empty(descriptor.outputs()[0])};
    plan.run(inputs, outputs).wait();
    results.push_back(rt.download<float>(outputs[0]));
  }
  return results;
}

/// Elementwise, and to within `ulps` of `expected`. OpenCL lets a device flush denormals.
void expect_elements(const Op& op, const std::vector<Floats>& arrays, const Floats& expected, int ulps = 0) {
  const std::vector types(arrays.size(), TensorType{DType::f32, {std::ssize(expected)}});
  const auto is_denormal = [](float value) { return std::fpclassify(value) == FP_SUBNORMAL; };
  for (const Floats& found : results_of(Descriptor::of(op, types), arrays)) {
    for (std::size_t i = 0; i < expected.size(); ++i) {
      if (std::isnan(found[i]) && std::isnan(expected[i])) continue;
      if (is_denormal(arrays[0][i]) || is_denormal(arrays.back()[i]) ||
          (is_denormal(expected[i]) && found[i] == 0))
        continue;
      const std::int64_t gap =
          std::int64_t{std::bit_cast<std::uint32_t>(found[i])} - std::bit_cast<std::uint32_t>(expected[i]);
      ASSERT_LE(std::abs(gap), ulps) << arrays[0][i] << ", " << arrays.back()[i] << " gave " << found[i];
    }
  }
}

/// Every pair of special values, and then any bits.
std::vector<Floats> pairs_of_any_floats() {
  const Floats specials{0.0F, -0.0F, 1,         -1,    2,      -2,       3,         -3,
                        0.5F, -0.5F, 0x1p-126F, 3e38F, -3e38F, INFINITY, -INFINITY, NAN};
  std::vector<Floats> pairs(2);
  for (const float left : specials) {
    pairs[0].insert(pairs[0].end(), specials.size(), left);
    pairs[1].insert(pairs[1].end(), specials.begin(), specials.end());
  }
  std::mt19937 random;
  for (int i = 0; i < 100'000; ++i) {
    const auto value = std::bit_cast<float>(static_cast<std::uint32_t>(random()));
    pairs[i % 2].push_back(std::isnan(value) ? NAN : value);
  }
  return pairs;
}

TEST(Exactness, QuotientsAndRootsAreCorrectlyRounded) {
  std::vector<Floats> pairs = pairs_of_any_floats();
  for (int n = 1; n <= 4096; ++n) {
    for (const int factor : {1, 7, n}) {
      pairs[0].push_back(static_cast<float>(n * factor));
      pairs[1].push_back(static_cast<float>(n));
    }
  }
  Floats quotients;
  Floats roots;
  for (std::size_t i = 0; i < pairs[0].size(); ++i) {
    quotients.push_back(pairs[0][i] / pairs[1][i]);
    roots.push_back(std::sqrt(pairs[0][i]));
  }
  expect_elements(op::div(), pairs, quotients);
  expect_elements(op::sqrt(), {pairs[0]}, roots);
  expect_elements(op::rsqrt(), {{4, 0.25F, 0x1p-40F, 0x1p60F}}, {0.5F, 2, 0x1p20F, 0x1p-30F});
}

TEST(Exactness, PowersAreExactWhereF32HoldsThem) {
  std::vector<Floats> pairs(2);
  Floats powers;
  const auto add = [&](double base, double exponent, double power) {
    pairs[0].push_back(static_cast<float>(base));
    pairs[1].push_back(static_cast<float>(exponent));
    powers.push_back(static_cast<float>(power));
  };
  for (int base = 2; base <= 4096; ++base) {
    for (int n = 1; std::pow(base, n) <= 0x1p24; ++n) {
      const double power = std::pow(base, n);
      add(base, n, power);
      add(-base / 64.0, n, std::pow(-base / 64.0, n));
      if (std::has_single_bit(static_cast<unsigned>(n))) add(power, 1.0 / n, base);
      if (n == 3) add(base * base, 1.5, power);
    }
  }
  for (int n = -126; n <= 127; ++n) add(2, n, std::ldexp(1, n));
  for (int n = 0; n <= 10; ++n) add(10, n, std::pow(10, n));
  expect_elements(op::pow(), pairs, powers);
}

TEST(Exactness, OtherPowersAreClose) {
  std::vector<Floats> pairs = pairs_of_any_floats();
  std::mt19937 random;
  std::uniform_real_distribution<float> spread(-1, 1);
  for (int i = 0; i < 20'000; ++i) {
    pairs[0].push_back(std::exp2(spread(random) * (i % 2 == 0 ? 1.0F : 20.0F)));
    pairs[1].push_back(spread(random) * (i % 2 == 0 ? 120.0F : 6.0F));
  }
  Floats powers;
  for (std::size_t i = 0; i < pairs[0].size(); ++i)
    powers.push_back(static_cast<float>(std::pow(double{pairs[0][i]}, double{pairs[1][i]})));
  expect_elements(op::pow(), pairs, powers, 4);
}

TEST(Exactness, APowerByAConstantFractionIsClose) {
  Floats bases = pairs_of_any_floats()[0];
  std::erase_if(bases, [](float base) { return std::fpclassify(base) == FP_SUBNORMAL; });
  for (const float exponent : {2.2F, 1 / 2.2F, -2.9F}) {
    Graph graph;
    graph.output(graph.apply(
        op::pow(), {graph.input({DType::f32, {std::ssize(bases)}}), graph.constant(DType::f32, exponent)}));
    for (const Floats& found : results_of(graph.descriptor(), {bases})) {
      for (std::size_t i = 0; i < bases.size(); ++i) {
        const auto power = static_cast<float>(std::pow(double{bases[i]}, double{exponent}));
        ASSERT_TRUE(std::isnan(power) ? std::isnan(found[i])
                                      : found[i] == power || (bases[i] != 1 && std::abs(found[i] - power) <=
                                                                                   1e-6F * power + 0x1p-126F))
            << bases[i] << ", " << exponent << " gave " << found[i];
      }
    }
  }
}

TEST(Exactness, ALoadThatRunsBackwardsStaysInsideItsTensor) {
  constexpr int width = 224;
  Floats rows(std::size_t{41} * (width + 1));
  std::iota(rows.begin(), rows.end(), 0.0F);
  Graph graph;
  const Graph::Value x = graph.input({DType::f32, {41, width + 1}});
  graph.output(graph.apply(op::slice({{-2}, {-300}, {1}, {-1}}), {x}));
  for (const Floats& found : results_of(graph.descriptor(), {rows})) {
    for (int i = 0; i < std::ssize(found); ++i)
      ASSERT_EQ(found[i], rows[i / width * (width + 1) + width - 1 - i % width]);
  }
}

TEST(Exactness, ATileThatRunsBackwardsStaysInsideItsTensor) {
  constexpr int rows = 64;
  constexpr int length = 5000 * 3;
  Floats pixels(std::size_t{rows} * length);
  std::iota(pixels.begin(), pixels.end(), 0.0F);
  const Descriptor flip = Descriptor::of(op::slice({{-1, -1}, {-100, -100}, {0, 2}, {-1, -1}}),
                                         {{DType::f32, {rows, length / 3, 3}}});
  for (const Floats& found : results_of(flip, {pixels})) {
    for (int i = 0; i < std::ssize(found); ++i)
      ASSERT_EQ(found[i], pixels[(rows - 1 - i / length) * length + i % length / 3 * 3 + 2 - i % 3]);
  }
}

TEST(Exactness, MaximaOfDoublesShareAKernel) {
  Graph graph;
  for (const DType type : {DType::f64, DType::f64, DType::f32})
    graph.output(graph.apply(op::reduce_max({.axis = 1}), {graph.input({type, {2, 2}})}));
  const std::vector<Tensor> results = shared_runtime().run(
      graph.descriptor(), {tensor_from("f64[2,2] 1e300 2e300 -0.0 -1e-320"),
                           tensor_from("f64[2,2] nan 1 -3 -2"), tensor_from("f32[2,2] 1 2 4 3")});
  EXPECT_TRUE(holds(results[0], "f64[2] 2e300 -0.0"));
  EXPECT_TRUE(holds(results[1], "f64[2] nan -2"));
  EXPECT_TRUE(holds(results[2], "f32[2] 2 4"));
}

TEST(Exactness, AHalfIsRoundedBeforeItDecidesAnything) {
  Graph graph;
  const Graph::Value quotient =
      graph.apply(op::div(), {graph.input({DType::f16, {1}}), graph.input({DType::f16, {1}})});
  graph.output(graph.apply(op::floor(), {graph.apply(op::abs(), {quotient})}));
  graph.output(graph.apply(op::cast(DType::i32), {quotient}));
  graph.output(graph.apply(op::less(), {quotient, graph.constant(DType::f16, 3.0)}));
  // In f32 the quotient is just below 3.
  const std::vector<Tensor> results =
      shared_runtime().run(graph.descriptor(), {tensor_from("f16[1] 0.9"), tensor_from("f16[1] 0.3")});
  EXPECT_TRUE(holds(results[0], "f16[1] 3"));
  EXPECT_TRUE(holds(results[1], "i32[1] 3"));
  EXPECT_TRUE(holds(results[2], "bool[1] 0"));
}

TEST(Exactness, AnOddExponentKeepsItsSignAtAnySize) {
  EXPECT_TRUE(
      gives(op::pow(),
            {"f32[6] -1 -1 -2 -0.0 -inf 1", "i32[6] 16777217 16777218 16777217 -16777217 16777217 16777217"},
            "f32[6] -1 1 -inf -inf -inf 1"));
  EXPECT_TRUE(
      gives(op::pow(), {"f16[2] -1 -0.5", "i64[2] -9007199254740993 9007199254740993"}, "f16[2] -1 -0.0"));
}

TEST(Exactness, EveryByteButZeroIsTheSameTruth) {
  Runtime& rt = shared_runtime();
  const auto truths = [&](const std::vector<std::uint8_t>& bytes) {
    Tensor tensor = rt.empty({DType::boolean, {std::ssize(bytes)}});
    rt.write(tensor, bytes.data(), bytes.size());
    return tensor;
  };
  const Tensor left = truths({255, 2, 1, 0});
  const Tensor right = truths({1, 128, 7, 3});
  EXPECT_TRUE(holds(rt.apply(op::equal(), {left, right}), "bool[4] 1 1 1 0"));
  EXPECT_TRUE(holds(rt.apply(op::less(), {left, right}), "bool[4] 0 0 0 1"));
  EXPECT_TRUE(holds(rt.apply(op::greater(), {left, right}), "bool[4] 0 0 0 0"));
  EXPECT_TRUE(holds(rt.apply(op::arg_max(), {right}), "i64[] 0"));
  EXPECT_TRUE(holds(rt.apply(op::arg_min(), {truths({9, 1})}), "i64[] 0"));
  const auto bytes_of = [&](const Op& op, const std::vector<Tensor>& inputs) {
    return rt.download<std::byte>(rt.apply(op, inputs));
  };
  EXPECT_EQ(bytes_of(op::logical_or(), {left, right}), std::vector(4, std::byte{1}));
  EXPECT_EQ(bytes_of(op::logical_and(), {right, right}), std::vector(4, std::byte{1}));
  EXPECT_EQ(bytes_of(op::reduce_max(), {left}), std::vector{std::byte{1}});
}

TEST(Exactness, AConstantRowIsItsOwnMeanAndNormalizesToZero) {
  const Floats levels{1234.567F, -0.1F, 7e7F, 3e38F};
  for (const std::int64_t length : {7, 4096, 300'001}) {
    SCOPED_TRACE(length);
    const TensorType type{DType::f32, {std::ssize(levels), length}};
    Floats rows;
    for (const float level : levels) rows.insert(rows.end(), length, level);
    for (const Floats& means : results_of(Descriptor::of(op::reduce_mean({.axis = 1}), {type}), {rows}))
      EXPECT_EQ(means, levels);
    for (const Floats& normal :
         results_of(Descriptor::of(op::layer_norm(), {type, {DType::f32, {}}}), {rows, {1}}))
      EXPECT_TRUE(normal == Floats(rows.size()));
  }
}

TEST(Exactness, FunctionsOfExtremeConstantsGiveWhatThoseOfDataDo) {
  const Floats extremes{NAN, INFINITY, -1e15F};
  const auto functions_of = [&](bool takes_constants) {
    Graph graph;
    const Graph::Value data = graph.input({DType::f32, {3}});
    const Graph::Value one = graph.input({DType::f32, {1}});
    std::vector<Graph::Value> results;
    for (std::int64_t i = 0; i < 3; ++i) {
      const Graph::Value x = takes_constants
                                 ? graph.apply(op::reshape({1}), {graph.constant(DType::f32, extremes[i])})
                                 : graph.apply(op::slice({{i}, {i + 1}}), {data});
      for (const char* name : {"round", "floor", "ceil", "exp", "tanh", "sigmoid", "log", "erf", "sqrt"})
        results.push_back(graph.apply(Op::named(name), {x}));
      results.push_back(graph.apply(op::pow(), {one, x}));
    }
    graph.output(graph.apply(op::concat(), results));
    return results_of(graph.descriptor(), {extremes, {-2}});
  };
  const std::vector<Floats> of_data = functions_of(false);
  for (const Floats& of_constants : functions_of(true))
    EXPECT_THAT(of_constants, testing::Pointwise(testing::NanSensitiveFloatEq(), of_data[0]));
}

TEST(Exactness, AMeanIsNotMisledByItsFirstElement) {
  EXPECT_TRUE(gives(op::reduce_mean({.axis = 1}), {"f32[3,3] inf 1 2 1e9 -1e9 0 16777216 16777218 16777220"},
                    "f32[3] inf 0 16777218"));
  // The mean lies between two floats.
  EXPECT_TRUE(gives(op::layer_norm({.epsilon = 0}), {"f32[2] 16777216 16777218", "f32[] 1"}, "f32[2] -1 1"));
}

}  // namespace
}  // namespace kiln::test
