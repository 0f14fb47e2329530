// The reference is only as good as the wrong results that it turns down.
#include "runtime/reference/reference.h"

#include <span>

#include <gtest/gtest.h>
#include <kiln/graph.h>

#include "runtime/reference/random_inputs.h"
#include "tests/support/random_graph.h"

namespace kiln::test {
namespace {

template <typename Element>
reference::Bytes stored(const std::vector<Element>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

template <typename Element>
bool allows(const Descriptor& descriptor, const std::vector<float>& input,
            const std::vector<Element>& output) {
  return !reference::first_difference(stored(output), reference::evaluate(descriptor, {stored(input)})[0]);
}

TEST(Reference, AllowsAFewUlpsOfAFunctionAndNoneOfAMove) {
  const Descriptor exp = Descriptor::of(op::exp(), {{DType::f32, {1}}});
  EXPECT_TRUE(allows<float>(exp, {1}, {2.718283F}));
  EXPECT_FALSE(allows<float>(exp, {1}, {2.71829F}));
  EXPECT_FALSE(allows<float>(exp, {1}, {std::nanf("")}));
  EXPECT_FALSE(allows<float>(exp, {std::nanf("")}, {1}));
  const Descriptor move = Descriptor::of(op::identity(), exp.inputs());
  EXPECT_FALSE(allows<float>(move, {0.0F}, {-0.0F}));
  EXPECT_FALSE(allows<float>(move, {std::nanf("1")}, {std::nanf("2")}));
}

TEST(Reference, NoticesOneTermMissingFromALongSum) {
  const Descriptor sum = Descriptor::of(op::reduce_sum(), {{DType::f32, {4000}}});
  EXPECT_TRUE(allows<float>(sum, std::vector<float>(4000, 1), {4000.01F}));
  EXPECT_FALSE(allows<float>(sum, std::vector<float>(4000, 1), {3999}));
}

TEST(Reference, NoticesOneProductMissingFromALongSum) {
  const Descriptor dot = Descriptor::of(op::matmul(), {{DType::f32, {4000}}, {DType::f32, {4000}}});
  std::vector<float> signs(4000, 1);
  for (const int negatives : {0, 2000}) {
    std::fill_n(signs.begin(), negatives, -1);
    const reference::Array sum =
        reference::evaluate(dot, {stored(signs), stored(std::vector<float>(4000, 0.5F))})[0];
    const float exact = 2000 - static_cast<float>(negatives);
    EXPECT_FALSE(reference::first_difference(stored<float>({exact + 0.001F}), sum));
    EXPECT_TRUE(reference::first_difference(stored<float>({exact - 0.5F}), sum));
  }
}

TEST(Reference, LeavesAnArgMaxOpenOnlyAtANearTie) {
  Graph graph;
  graph.output(graph.apply(op::arg_max(), {graph.apply(op::sigmoid(), {graph.input({DType::f32, {3}})})}));
  EXPECT_TRUE(allows<std::int64_t>(graph.descriptor(), {1, 1.0000001F, 0}, {0}));
  EXPECT_FALSE(allows<std::int64_t>(graph.descriptor(), {1, 1.0000001F, 0}, {2}));
  EXPECT_FALSE(allows<std::int64_t>(graph.descriptor(), {1, 1.0001F, 0}, {0}));
}

TEST(Reference, PinsDownNearlyAllOfARandomGraphsOutput) {
  double open = 0;
  int outputs = 0;
  for (int seed = 0; seed < 360; ++seed) {
    Dice dice(seed);
    const RandomCase drawn = seed < 300 ? random_graph(dice) : random_layer(dice);
    for (const reference::Array& output : reference::evaluate(Descriptor::parse(drawn.json), drawn.inputs)) {
      if (output.count() == 0) continue;
      open += static_cast<double>(reference::count_open(output)) / static_cast<double>(output.count());
      ++outputs;
    }
  }
  EXPECT_LT(open / outputs, 0.05);
}

TEST(RandomInputs, ALongRowsMaximumIsRare) {
  for (const DType dtype : {DType::u8, DType::i8, DType::i32, DType::f16, DType::bf16}) {
    const Descriptor whole = Descriptor::reduce_max({dtype, {100'000}});
    const std::vector<reference::Bytes> inputs = reference::random_inputs(whole, 0);
    const reference::Bytes peak = reference::evaluate(whole, inputs)[0].bits();
    int count = 0;
    for (std::size_t at = 0; at < inputs[0].size(); at += peak.size())
      count += std::memcmp(&inputs[0][at], peak.data(), peak.size()) == 0 ? 1 : 0;
    EXPECT_EQ(count, 1) << to_string(whole.inputs()[0]);
  }
}

TEST(RandomInputs, LongRowsOfFlagsGiveBothAnswers) {
  for (const Op& op : {op::reduce_max({.axis = 1}), op::reduce_min({.axis = 1})}) {
    const Descriptor rows = Descriptor::of(op, {{DType::boolean, {100, 1000}}});
    const reference::Bytes answers = reference::evaluate(rows, reference::random_inputs(rows, 0))[0].bits();
    EXPECT_NEAR(static_cast<double>(std::ranges::count(answers, std::byte{1})), 50, 20);
  }
}

TEST(RandomInputs, IndicesAreInRangeBehindOtherNodes) {
  const Descriptor graph = Descriptor::parse(R"({"type": "graph",
      "inputs": [{"name": "x", "dtype": "f32", "dims": [3, 7]}, {"name": "ids", "dtype": "u8", "dims": [500]}],
      "nodes": [{"type": "transpose", "in": ["x"], "out": ["t"]},
                {"type": "cast", "output": {"dtype": "i32"}, "in": ["ids"], "out": ["wide"]},
                {"type": "gather", "axis": 0, "in": ["t", "wide"], "out": ["y"]}],
      "outputs": ["y"]})");
  EXPECT_EQ(std::ranges::max(reference::random_inputs(graph, 0)[1]), std::byte{6});
}

}  // namespace
}  // namespace kiln::test
