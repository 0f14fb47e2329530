#include <nlohmann/json.hpp>

#include "tests/device/harness.h"
#include "tests/support/errors.h"

namespace kiln::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// A product with its activation, and then a softmax down the columns. The nodes are not in running order.
Descriptor two_layers(const std::string& rows, const std::string& product_name = "layer/product") {
  return Descriptor::parse(R"({"type": "graph",
    "inputs": [{"name": "x", "dtype": "f32", "dims": [)" +
                           rows + R"(, 16]},
               {"name": "w", "dtype": "f32", "dims": [16, 24]}],
    "nodes": [{"type": "softmax", "axis": 0, "in": ["active"], "out": ["y"]},
              {"type": "matmul", "name": ")" +
                           product_name + R"(", "in": ["x", "w"], "out": ["sums"]},
              {"type": "relu", "in": ["sums"], "out": ["active"]}],
    "outputs": ["y"]})");
}

class Profiling : public testing::Test {
 protected:
  Tensor zeros(const TensorType& type) {
    const Tensor tensor = rt.empty(type);
    const std::vector<char> bytes(type.span_bytes());
    rt.write(tensor, bytes.data(), bytes.size());
    return tensor;
  }

  std::vector<Tensor> layer_inputs(std::int64_t rows) {
    return {zeros({DType::f32, {rows, 16}}), zeros({DType::f32, {16, 24}})};
  }

  LaunchProfile only_launch(const Op& op, const std::vector<TensorType>& types) {
    std::vector<Tensor> inputs;
    inputs.reserve(types.size());
    for (const TensorType& type : types) inputs.push_back(zeros(type));
    const Profile result = profile(rt, rt.compile(Descriptor::of(op, types)), inputs, {.runs = 1});
    EXPECT_EQ(result.launches.size(), 1);
    return result.launches.at(0);
  }

  Runtime& rt = shared_runtime();
};

TEST_F(Profiling, GivesEachLaunchItsNodesItsWorkAndItsTurn) {
  const Plan plan = rt.compile(two_layers("8"));
  const std::uint64_t before = rt.counters().launches;
  const Profile result = profile(rt, plan, layer_inputs(8), {.runs = 3});
  EXPECT_EQ(rt.counters().launches - before, 4 * plan.launch_count());
  EXPECT_EQ(result.device, rt.device().name);
  ASSERT_EQ(result.launches.size(), 2);
  const LaunchProfile& product = result.launches[0];
  const LaunchProfile& softmax = result.launches[1];
  EXPECT_EQ(product.kernel, "matmul_relu_0");
  EXPECT_THAT(product.nodes, ElementsAre("layer/product", "relu"));
  EXPECT_THAT(product.positions, ElementsAre(1, 2));
  EXPECT_EQ(product.bytes, 4 * (8 * 16 + 16 * 24 + 8 * 24));
  EXPECT_EQ(product.operations, (2 * 16 + 1) * 8 * 24);
  EXPECT_EQ(softmax.kernel, "softmax_1");
  EXPECT_THAT(softmax.positions, ElementsAre(0));
  EXPECT_EQ(softmax.bytes, 2 * 4 * 8 * 24);
  EXPECT_EQ(product.start_us, 0);
  EXPECT_GE(softmax.start_us, product.us);
  EXPECT_GT(result.us, 0);
  EXPECT_DOUBLE_EQ(result.us, softmax.start_us + softmax.us);
}

TEST_F(Profiling, FollowsNamedExtents) {
  const Plan plan = rt.compile(two_layers("\"rows\""));
  for (const std::int64_t rows : {5, 40}) {
    const Profile result = profile(rt, plan, layer_inputs(rows), {.runs = 1});
    EXPECT_EQ(result.launches.size(), plan.launch_count({{"rows", rows}}));
    EXPECT_EQ(result.launches.at(0).operations, (2 * 16 + 1) * rows * 24);
  }
  const Profile nothing = profile(rt, plan, layer_inputs(0), {.runs = 1});
  EXPECT_EQ(nothing.launches.size(), plan.launch_count({{"rows", 0}}));
}

TEST_F(Profiling, CountsOnlyTheElementsThatAreReachedAndEachOnce) {
  const LaunchProfile windows =
      only_launch(op::conv(), {{DType::f32, {1, 2, 10, 10}}, {DType::f32, {4, 2, 3, 3}}});
  EXPECT_EQ(windows.bytes, 4 * (2 * 10 * 10 + 4 * 2 * 3 * 3 + 4 * 8 * 8));
  EXPECT_EQ(windows.operations, 2 * (2 * 3 * 3) * (4 * 8 * 8));
  const LaunchProfile rows = only_launch(op::gather(), {{DType::f32, {1000, 8}}, {DType::i32, {3}}});
  EXPECT_EQ(rows.bytes, 4 * (3 * 8 + 3 + 3 * 8));
  EXPECT_EQ(rows.operations, 0);
  EXPECT_THAT(rows.nodes, ElementsAre("gather"));
  EXPECT_THAT(rows.positions, ElementsAre());
}

TEST_F(Profiling, TakesTheNamesOfAGraphThatSharesThePlan) {
  const Plan plan = rt.compile(two_layers("8"));
  const Profile result = profile(rt, plan, layer_inputs(8), {.descriptor = two_layers("8", "other")});
  EXPECT_THAT(result.launches.at(0).nodes, ElementsAre("other", "relu"));
  EXPECT_ERROR(profile(rt, plan, layer_inputs(9), {.descriptor = two_layers("9")}), "is not the plan's");
}

TEST_F(Profiling, RefusesWhatARunWouldAndReportsABadIndex) {
  const Plan plan = rt.compile(two_layers("8"));
  EXPECT_ERROR(profile(rt, plan, layer_inputs(9)), "input 0");
  EXPECT_ERROR(profile(rt, plan, {layer_inputs(8)[0]}), "2 inputs");
  EXPECT_ERROR(profile(rt, plan, layer_inputs(8), {.runs = 0}), "1 run or more");
  EXPECT_ERROR(profile(Runtime({.device = "cpu"}), plan, layer_inputs(8)), "another runtime");
  const Tensor table = zeros({DType::f32, {1000, 8}});
  const Tensor ids = rt.upload<int>({DType::i32, {3}}, {0, 1000, 1});
  EXPECT_ERROR(profile(rt, rt.compile(Descriptor::gather(table.type(), ids.type())), {table, ids}),
               "index 1000");
  EXPECT_ERROR(rt.finish(), "index 1000");
}

TEST(ProfileText, StaysReadableWithManyLongNamesAndTheTraceHasThemAll) {
  Profile result{
      "a device", {{"matmul_0", {}, {}, 0, 30, 60'000, 3'000'000}, {"relu_1", {"a\nb\xFF"}, {}, 35, 5}}, 40};
  for (int i = 0; i < 20; ++i)
    result.launches[0].nodes.push_back("/a/very/long/path/to/the/encoder/layer.11/attention/self/MatMul_" +
                                       std::to_string(i));
  EXPECT_EQ(result.table(),
            "   #  kernel            us   share     GB/s     Gop/s  nodes\n"
            "   0  matmul_0        30.0   75.0%      2.0     100.0  "
            ".../encoder/layer.11/attention/self/MatMul_0 and 19 more\n"
            "   1  relu_1           5.0   12.5%        -         -  a\\x0ab\\xff\n"
            "2 launches in 40.0 us on a device, of which 5.0 us lie between launches\n");
  const nlohmann::json events = nlohmann::json::parse(result.trace()).at("traceEvents");
  ASSERT_EQ(events.size(), 3);
  EXPECT_EQ(events[1]["args"]["nodes"], result.launches[0].nodes);
  EXPECT_EQ(events[2]["name"], "relu_1");
  EXPECT_EQ(events[2]["ph"], "X");
  EXPECT_EQ(events[2]["ts"], 35);
  EXPECT_EQ(events[2]["dur"], 5);
  EXPECT_THAT(Profile().table(), HasSubstr("0 launches"));
}

}  // namespace
}  // namespace kiln::test
