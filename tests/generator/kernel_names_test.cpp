#include <kiln/graph.h>

#include "generator/batch.h"
#include "generator/part_code.h"
#include "tests/support/errors.h"

namespace kiln::test {
namespace {

using testing::ElementsAre;

/// Runs a matrix through the ops. A product takes a further input.
Generated generate_chain(const std::vector<Op>& ops) {
  const TensorType square{DType::f32, {32, 32}};
  Graph graph;
  Graph::Value value = graph.input(square);
  for (const Op& op : ops)
    value = op.json() == op::matmul().json() ? graph.apply(op, {value, graph.input(square)})
                                             : graph.apply(op, {value});
  graph.output(value);
  return generate(graph.descriptor(), find_target("generic"));
}

std::vector<std::string> launched_kernels(const Generated& generated) {
  std::vector<std::string> names(generated.plan.launches.size());
  std::ranges::transform(generated.plan.launches, names.begin(), &Launch::kernel);
  return names;
}

TEST(KernelNames, ListTheOpsAndEqualLayersShareOne) {
  const Generated layers =
      generate_chain({op::matmul(), op::relu(), op::matmul(), op::relu(), op::matmul(), op::tanh()});
  EXPECT_THAT(launched_kernels(layers), ElementsAre("matmul_relu_0", "matmul_relu_0", "matmul_tanh_1"));
}

TEST(KernelNames, KeepTheFourOpsThatSayTheMost) {
  const Generated chain = generate_chain({op::transpose(), op::neg(), op::abs(), op::exp(), op::tanh(),
                                          op::floor(), op::reduce_sum({.axis = 1})});
  EXPECT_THAT(launched_kernels(chain), ElementsAre("neg_abs_exp_reduce_sum_0"));
}

TEST(KernelNames, DoNotSetEqualCodeApart) {
  const Generated plain = generate_chain({op::relu()});
  const Generated turned_twice = generate_chain({op::transpose(), op::transpose(), op::relu()});
  ASSERT_NE(launched_kernels(plain), launched_kernels(turned_twice));
  EXPECT_EQ(comparable_code(plain, "graph"), comparable_code(turned_twice, "graph"));
  EXPECT_EQ(code_by_part(plain), code_by_part(turned_twice));
}

}  // namespace
}  // namespace kiln::test
