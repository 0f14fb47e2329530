// The reference is only as good as the wrong results that it turns down.
#include "tools/reference/reference.h"

#include <gtest/gtest.h>
#include <kiln/graph.h>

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
  for (int seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    const RandomCase drawn = random_graph(dice);
    for (const reference::Array& output : reference::evaluate(Descriptor::parse(drawn.json), drawn.inputs)) {
      if (output.count() == 0) continue;
      open += static_cast<double>(reference::count_open(output)) / static_cast<double>(output.count());
      ++outputs;
    }
  }
  EXPECT_LT(open / outputs, 0.05);
}

}  // namespace
}  // namespace kiln::test
