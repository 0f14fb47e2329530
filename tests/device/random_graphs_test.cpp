#include "generator/base/dtype.h"
#include "generator/json/fields.h"
#include "generator/json/spelling.h"
#include "runtime/reference/network.h"
#include "tests/device/graph_harness.h"

namespace kiln::test {
namespace {

Plan compile_by_the_rules(const Descriptor& descriptor) {
  return shared_runtime().compile(descriptor);
}

Tensor uploaded(const TensorType& type, const reference::Bytes& bytes) {
  Tensor tensor = shared_runtime().empty(type);
  shared_runtime().write(tensor, bytes.data(), bytes.size());
  return tensor;
}

Tensor constant_of(const Json& node) {
  const TensorType type{parse_dtype(node["dtype"].get<std::string>()), node["dims"]};
  reference::Array array(type);
  array.fill(to_bits(type.dtype, Fields(node).element("value").value()));
  return uploaded(type, array.bits());
}

std::vector<Tensor> run_node_by_node(const reference::Network& network, const std::vector<Tensor>& inputs) {
  std::vector<std::optional<Tensor>> values(inputs.begin(), inputs.end());
  values.resize(network.value_count);
  const auto tensors = [&](const std::vector<std::size_t>& numbers) {
    std::vector<Tensor> list;
    list.reserve(numbers.size());
    for (const std::size_t number : numbers) list.push_back(values[number].value());
    return list;
  };
  for (const reference::Node& node : network.nodes) {
    Json op = node.attributes;
    op.erase("in");
    op.erase("out");
    const std::vector<Tensor> results =
        node.type == "constant" ? std::vector{constant_of(op)}
                                : shared_runtime().apply_all(Op::parse(op.dump()), tensors(node.in));
    for (std::size_t i = 0; i < results.size(); ++i) values[node.out[i]] = results[i];
  }
  return tensors(network.outputs);
}

/// Without floats the two must be the same bytes. With them, both must lie within the same bounds.
void expect_fused_and_unfused_to_agree(Dice& dice, bool with_floats) {
  Runtime& rt = shared_runtime();
  RandomCase drawn = random_graph(dice, with_floats);
  SCOPED_TRACE(drawn.json);
  const Descriptor graph = Descriptor::parse(drawn.json);
  std::vector<Tensor> inputs;
  for (reference::Bytes& array : drawn.inputs) {
    inputs.push_back(uploaded(graph.inputs()[inputs.size()], array));
    array = rt.download<std::byte>(inputs.back());  // Strides may repeat elements.
  }
  const std::vector<Tensor> fused = rt.run(graph, inputs);
  const std::vector<Tensor> unfused = run_node_by_node({drawn.json, inputs.size(), fused.size()}, inputs);
  const std::vector<reference::Array> bounds = reference::evaluate(graph, drawn.inputs, drawn.json);
  for (std::size_t i = 0; i < fused.size(); ++i) {
    const reference::Bytes together = rt.download<std::byte>(fused[i]);
    const reference::Bytes apart = rt.download<std::byte>(unfused[i]);
    EXPECT_TRUE(with_floats || together == apart) << "output " << i;
    EXPECT_EQ(reference::first_difference(together, bounds[i]).value_or(""), "") << "fused output " << i;
    EXPECT_EQ(reference::first_difference(apart, bounds[i]).value_or(""), "") << "unfused output " << i;
  }
}

TEST(RandomWiderOps, MatchUnderTheDevicesRules) {
  for_each_seed(0,
                [](Dice& dice) { EXPECT_TRUE(case_matches(random_op(dice), compile_by_the_rules, dice)); });
}

TEST(RandomGraphs, MatchUnderTheDevicesRules) {
  for_each_seed(
      1, [](Dice& dice) { EXPECT_TRUE(case_matches(random_graph(dice), compile_by_the_rules, dice)); });
}

TEST(RandomDecodingLayers, MatchTheReference) {
  for (const int stream : {32, 33, 34}) {
    for_each_seed(stream, [](Dice& dice) {
      EXPECT_TRUE(case_matches(random_decoding_layer(dice), compile_by_the_rules, dice));
    });
  }
}

TEST(RandomAlgorithms, MatchUnderTheDevicesRules) {
  for_each_seed(
      27, [](Dice& dice) { EXPECT_TRUE(case_matches(random_algorithm(dice), compile_by_the_rules, dice)); });
}

TEST(RandomAlgorithms, MatchUnderTheDevicesRulesWithNames) {
  for_each_named_seed(28, random_algorithm,
                      [](const Descriptor& named, Dice&) { return compile_by_the_rules(named); });
}

TEST(RandomProducts, MatchUnderTheDevicesRules) {
  for (const int stream : {12, 13}) {
    for_each_seed(stream, [](Dice& dice) {
      EXPECT_TRUE(case_matches(random_layer(dice), compile_by_the_rules, dice));
    });
  }
}

TEST(RandomProductsOfViews, MatchUnderTheDevicesRules) {
  for_each_seed(25, [](Dice& dice) {
    EXPECT_TRUE(case_matches(random_product_of_views(dice), compile_by_the_rules, dice));
  });
}

TEST(LargeWindows, MatchInPartsAndWithoutTheirIdleTaps) {
  const auto shrink = [](const DimList& shape) {
    return op::resize({.shape = shape, .mode = Interpolation::linear, .antialias = true});
  };
  const PoolOptions wide{{9, 40}, {2, 1}, {3, 1}, {20, 30}, {7, 12}};
  const std::vector<std::pair<Op, TensorType>> cases{
      {shrink({1, 2}), {DType::u8, {401, 503}}},
      {shrink({2, 33}), {DType::u8, {2, 100}}},
      {op::average_pool({{401, 503}}), {DType::u8, {1, 2, 402, 503}}},
      {op::max_pool(wide), {DType::i16, {1, 2, 3, 5}}},
      {op::average_pool(wide, true), {DType::i8, {1, 2, 3, 5}}}};
  Dice dice(1);
  for (const auto& [op, type] : cases) {
    const Descriptor descriptor = Descriptor::of(op, {type});
    EXPECT_TRUE(matches_reference(compile_by_the_rules(descriptor), dice, false)) << descriptor.json();
  }
}

TEST(RandomGraphs, AgreeWithTheirNodesRunOneAtATime) {
  for_each_seed(2, [](Dice& dice) { expect_fused_and_unfused_to_agree(dice, dice.between(0, 1) == 0); });
}

}  // namespace
}  // namespace kiln::test
