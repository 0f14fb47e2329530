// Graphs and the wider ops as far as no device is needed: their errors, canonical forms and plans.
#include <kiln/graph.h>

#include <nlohmann/json.hpp>

#include "generator/descriptor/state.h"
#include "generator/generate.h"
#include "tests/support/errors.h"
#include "tests/support/random_graph.h"
#include "tests/support/setting.h"
#include "tools/common/files.h"
#include "tools/gen_kernel/source_check.h"

namespace kiln::test {
namespace {

using enum DType;
using testing::AllOf;
using testing::AnyOf;
using testing::HasSubstr;

std::string graph_text(const std::string& nodes, const std::string& outputs = R"("y")") {
  return R"({"type": "graph", "inputs": [{"name": "x", "dtype": "f32", "dims": [4, 6]}], "nodes": [)" +
         nodes + R"(], "outputs": [)" + outputs + "]}";
}

std::string graph_error(const std::string& nodes, const std::string& outputs = R"("y")") {
  return validate(graph_text(nodes, outputs)).message;
}

std::string chain_text(int length) {
  std::string nodes;
  for (int i = length; i-- > 0;) {
    nodes += fmt::format(R"({{"type":"{}","in":["{}"],"out":["v{}"]}}{})", i % 2 == 0 ? "tanh" : "neg",
                         i == 0 ? "x" : fmt::format("v{}", i - 1), i, i == 0 ? "" : ",");
  }
  return graph_text(nodes, fmt::format(R"("v{}")", length - 1));
}

Generated for_a_gpu(const Descriptor& descriptor) {
  return generate(descriptor, find_target("nvidia"));
}

TEST(WiderOps, RefusalsNameTheirCause) {
  const TensorType matrix{f32, {4, 6}};
  const TensorType integers{i32, {4, 6}};
  const TensorType quantized{u8, {4, 6}, {}, Quantization{0.5F, 3}};
  const std::vector<std::tuple<Op, std::vector<TensorType>, std::string>> refusals{
      {op::slice({{0}, {1}, {0}, {0}}), {matrix}, "step"},
      {op::slice({{0, 0}, {1}}), {matrix}, "ends"},
      {op::slice({{0, 0}, {1, 1}, {1, -1}}), {matrix}, "axes"},
      {op::transpose({0, 0}), {matrix}, "perm"},
      {op::transpose({0}), {matrix}, "perm"},
      {op::reshape({5, -1}), {matrix}, "shape"},
      {op::reshape({-1, -1}), {matrix}, "-1"},
      {op::reshape({4, 6, 0}), {matrix}, "shape"},
      {op::broadcast({3, 6}), {matrix}, "broadcast"},
      {op::broadcast({1LL << 40, 1LL << 40, 4, 6}), {matrix}, "63 bits"},
      {op::tile({2}), {matrix}, "repeats"},
      {op::tile({2, -1}), {matrix}, "repeats"},
      {op::tile({1LL << 62, 1}), {matrix}, "63 bits"},
      {op::pad({{1}, {1}}), {matrix}, "before"},
      {op::pad({{-3, 0}, {-3, 0}}), {matrix}, "crop"},
      {op::pad({{1}, {1}, Padding::edge}), {{f32, {0}}}, "empty"},
      {op::pad({.before = {1}, .after = {1}, .value = 300}), {{u8, {2}}}, "300"},
      {op::depth_to_space(2), {{f32, {1, 6, 2, 2}}}, "block_size"},
      {op::space_to_depth(2), {matrix}, "rank"},
      {op::gather_elements(), {matrix, {i32, {4}}}, "rank"},
      {op::gather_elements(), {matrix, {i32, {4, 7}}}, "indices"},
      {op::gather_elements(), {matrix, matrix}, "integer"},
      {op::gather_nd(), {matrix, {i32, {3}}}, "indices"},
      {op::gather_nd({.batch_dims = 1}), {matrix, {i32, {3, 1}}}, "batch"},
      {op::reduce_sum({.axis = 2}), {matrix}, "axis 2"},
      {op::reduce_sum(), {quantized}, "dequantize"},
      {op::arg_max({.axis = 1}), {{f32, {3, 0}}}, "empty"},
      {op::softmax(), {integers}, "i32"},
      {op::softmax(), {{f32, {}}}, "rank 0"},
      {op::layer_norm(), {matrix, {f32, {5}}}, "gamma"},
      {op::layer_norm(), {matrix, {f32, {2, 4, 6}}}, "gamma"},
      {op::exp(), {integers}, "i32"},
      {op::exp(), {{f64, {2}}}, "f64"},
      {op::relu(), {quantized}, "dequantize"},
      {op::add(), {quantized, quantized}, "dequantize"},
      {op::add(), {matrix, integers}, "i32"},
      {op::add(), {matrix, {f32, {4}}}, "broadcast"},
      {op::add(), {matrix}, "2 inputs"},
      {op::logical_and(), {matrix, matrix}, "bool"},
      {op::where(), {matrix, matrix, matrix}, "bool"},
      {op::where(), {{boolean, {}}, quantized, {u8, {4, 6}}}, "quantiz"},
      {op::clip({.min = 0.5}), {integers}, "min"},
      {Op::parse(R"({"type": "cast"})"), {matrix}, "dtype"},
      {op::cast(f32), {quantized}, "dequantize"},
      {op::quantize({.dtype = u8}), {matrix}, "scale"},
      {op::quantize(), {matrix, {f32, {4}}}, "scale"},
      {op::dequantize(), {{u8, {4}}}, "scale"},
  };
  for (const auto& [refused, inputs, cause] : refusals) {
    const auto describe = [&op = refused, &types = inputs] { Descriptor::of(op, types); };
    EXPECT_THAT(error_of(describe), HasSubstr(cause)) << refused.json();
  }
  EXPECT_ERROR(op::reshape({1, 1, 1, 1, 1, 1, 1, 4, 6}), "rank");
  EXPECT_ERROR(op::space_to_depth(0), "block_size");
  EXPECT_ERROR(op::rms_norm({.epsilon = -1}), "rms_norm: epsilon must be 0 or more");
  EXPECT_ERROR(op::gelu(static_cast<Approximation>(2)), "approximate");
  EXPECT_ERROR(Op::parse(R"({"type": "softmax", "axes": [1]})"), R"(did you mean "axis")");
  EXPECT_ERROR(Op::parse(R"({"type": "softmax", "dim_order": "innermost_first"})"), "dim_order");
  EXPECT_ERROR(Op::parse("[]"), "expected a JSON object");
  EXPECT_ERROR(Op::parse("{}"), R"("type" is missing)");
}

TEST(GraphErrors, ACycleNamesOneOfItsNodes) {
  EXPECT_THAT(graph_error(R"({"type": "neg", "name": "tail", "in": ["b"], "out": ["y"]},
                             {"type": "add", "name": "first", "in": ["x", "b"], "out": ["a"]},
                             {"type": "neg", "name": "second", "in": ["a"], "out": ["b"]})"),
              AllOf(HasSubstr("cycle"), AnyOf(HasSubstr("first"), HasSubstr("second"))));
  EXPECT_THAT(graph_error(R"({"type": "neg", "name": "own", "in": ["y"], "out": ["y"]})"),
              AllOf(HasSubstr("cycle"), HasSubstr("own")));
}

TEST(GraphErrors, NamesMustBeKnownAndGivenOnce) {
  EXPECT_THAT(graph_error(R"({"type": "neg", "name": "flip", "in": ["ghost"], "out": ["y"]})"),
              AllOf(HasSubstr("flip"), HasSubstr("ghost")));
  EXPECT_THAT(graph_error(R"({"type": "neg", "in": ["x"], "out": ["y"]})", R"("ghost")"), HasSubstr("ghost"));
  EXPECT_THAT(graph_error(R"({"type": "neg", "in": ["x"], "out": ["y"]},
                             {"type": "abs", "name": "again", "in": ["x"], "out": ["y"]})"),
              AllOf(HasSubstr("again"), HasSubstr(R"("y")")));
  EXPECT_THAT(graph_error(R"({"type": "neg", "name": "shadow", "in": ["x"], "out": ["x"]})", R"("x")"),
              AllOf(HasSubstr("shadow"), HasSubstr(R"("x")")));
}

TEST(GraphErrors, AFaultInANodeNamesIt) {
  const std::string turn = R"({"type": "transpose", "in": ["x"], "out": ["t"]}, )";
  EXPECT_THAT(graph_error(turn + R"({"type": "add", "name": "sum", "in": ["x", "t"], "out": ["y"]})"),
              AllOf(HasSubstr("sum"), HasSubstr("[4, 6]"), HasSubstr("[6, 4]")));
  EXPECT_THAT(graph_error(turn + R"({"type": "add", "in": ["x", "t"], "out": ["dead"]})", R"("t")"),
              AllOf(HasSubstr("node"), HasSubstr("add")));
  EXPECT_THAT(graph_error(R"({"type": "split", "name": "halves", "count": 2, "in": ["x"], "out": ["y"]})"),
              AllOf(HasSubstr("halves"), HasSubstr("2")));
  EXPECT_THAT(graph_error(R"({"type": "sofmax", "name": "typo", "in": ["x"], "out": ["y"]})"),
              AllOf(HasSubstr("typo"), HasSubstr(R"(did you mean "softmax")")));
  EXPECT_THAT(
      graph_error(R"({"type": "constant", "name": "big", "dtype": "u8", "value": 256, "out": ["y"]})"),
      AllOf(HasSubstr("big"), HasSubstr("256")));
}

TEST(GraphErrors, LimitsAreRefusedByName) {
  EXPECT_THAT(validate(chain_text(100'001)).message, AllOf(HasSubstr("nodes"), HasSubstr("100")));
  std::string outputs = R"("x")";
  for (int i = 0; i < 4096; ++i) outputs += R"(,"x")";
  EXPECT_THAT(graph_error("", outputs), AllOf(HasSubstr("outputs"), HasSubstr("4096")));
  EXPECT_THAT(graph_error("", ""), HasSubstr("output"));
}

TEST(GraphBuilder, GivesTheDescriptorOfTheSameJsonUnderAnyNames) {
  Graph graph;
  const Graph::Value x = graph.input({f32, {4, 6}});
  const std::vector<Graph::Value> halves = graph.apply_all(op::split({.axis = 1, .count = 2}), {x});
  EXPECT_EQ(halves[1].type(), (TensorType{f32, {4, 3}}));
  graph.output(graph.apply(op::mul(), {halves[1], graph.constant(f32, 0.5)}), {8, 1});
  const Descriptor written = Descriptor::parse(graph_text(
      R"({"type": "split", "name": "cut", "axis": -1, "sizes": [3, 3], "in": ["x"], "out": ["left", "right"]},
         {"type": "constant", "dtype": "f32", "value": 0.5, "out": ["half"]},
         {"type": "Mul", "in": ["right", "half"], "out": ["y"]})",
      R"({"name": "y", "strides": [8, 1]})"));
  EXPECT_EQ(graph.descriptor().json(), written.json());
  EXPECT_EQ(written.outputs(), (std::vector<TensorType>{{f32, {4, 3}, {8, 1}}}));
  EXPECT_EQ(written.with_outputs({{f32, {4, 3}, {1, 4}}}).outputs()[0].strides, (reference::Dims{1, 4}));
}

TEST(GraphBuilder, RefusesAtOnceAndChangesNothing) {
  Graph graph;
  const Graph::Value x = graph.input({f32, {4, 6}});
  graph.output(graph.apply(op::neg(), {x}));
  const std::string before = graph.descriptor().json();
  Graph copy = graph;
  const Graph::Value foreign = copy.apply(op::abs(), {x});
  EXPECT_ERROR(graph.apply(op::softmax(2), {x}), "node 1: softmax: axis 2");
  EXPECT_ERROR(graph.apply(op::split({.count = 2}), {x}), "use apply_all");
  EXPECT_ERROR(graph.apply(op::add(), {x, foreign}), "another graph");
  EXPECT_ERROR(graph.output(Graph().input(x.type())), "another graph");
  EXPECT_ERROR(graph.output(x, {1, 1}), "overlap");
  EXPECT_ERROR(graph.input({f32, {-1}}), "input 1");
  EXPECT_ERROR(graph.constant(u8, -1), "does not fit u8");
  EXPECT_EQ(graph.descriptor().json(), before);
}

/// A decoder's layers, with each matrix product written as a sum of products.
Descriptor decoder(int layers, const Dim& tokens, DType type) {
  Graph graph;
  const auto product = [&](const Graph::Value& x, std::int64_t from, std::int64_t to) {
    const Graph::Value rows = graph.apply(op::reshape({tokens, 1, from}), {x});
    return graph.apply(op::reduce_sum({.axis = 2}),
                       {graph.apply(op::mul(), {rows, graph.input({type, {to, from}})})});
  };
  const auto normalized = [&](const Graph::Value& x) {
    return graph.apply(op::rms_norm(), {x, graph.input({type, {64}})});
  };
  Graph::Value x = graph.input(TensorType::named(type, {tokens, 64}));
  for (int layer = 0; layer < layers; ++layer) {
    const Graph::Value mixed = graph.apply(op::softmax(0), {product(normalized(x), 64, 96)});
    x = graph.apply(op::add(), {x, product(mixed, 96, 64)});
    const Graph::Value wide = graph.apply(op::gelu(), {product(normalized(x), 64, 256)});
    x = graph.apply(op::add(), {x, product(wide, 256, 64)});
  }
  graph.output(normalized(x));
  return graph.descriptor();
}

TEST(GraphPlans, EqualLayersShareTheirKernels) {
  for (const auto& [tokens, type] : {std::pair<Dim, DType>{1, f32}, {16, f16}, {512, f32}, {"tokens", f16}}) {
    const Generated two = for_a_gpu(decoder(2, tokens, type));
    const Generated many = for_a_gpu(decoder(32, tokens, type));
    EXPECT_LE(many.kernels.size(), two.kernels.size());
    EXPECT_LE(many.plan.launches.size(), 16 * two.plan.launches.size());
  }
}

TEST(GraphPlans, LayersOfEachUsualKindShareTheirKernels) {
  using Value = Graph::Value;
  Graph graph;
  const auto norm = [&](const Value& x) {
    return graph.apply(op::layer_norm(), {x, graph.input({f16, {64}}), graph.input({f16, {64}})});
  };
  const auto linear = [&](const Value& x) {
    return graph.apply(op::matmul(), {x, graph.input({f16, {64, 64}})});
  };
  const auto gated = [&](const Value& x) {
    return linear(graph.apply(op::mul(), {graph.apply(op::sigmoid(), {linear(x)}), linear(x)}));
  };
  const auto conv = [&](const Value& x) {
    return graph.apply(op::conv({.before = {1, 1}, .after = {1, 1}}), {x, graph.input({f16, {8, 8, 3, 3}})});
  };
  const auto plus = [&](const Value& a, const Value& b) { return graph.apply(op::add(), {a, b}); };
  const auto relu = [&](const Value& x) { return graph.apply(op::relu(), {x}); };
  const std::map<std::string, std::function<Value(const Value&)>> kinds{
      {"pre-norm", [&](const Value& x) { return plus(x, gated(norm(x))); }},
      {"post-norm", [&](const Value& x) { return norm(plus(x, gated(x))); }},
      {"post-norm without products",
       [&](const Value& x) {
         return norm(plus(x, graph.apply(op::reduce_sum({.axis = 2, .keep_dims = true}), {x})));
       }},
      {"residual", [&](const Value& x) { return relu(plus(x, conv(relu(conv(x))))); }}};
  for (const auto& [kind, layer] : kinds) {
    const auto plan = [&, &layer = layer](int layers) {
      graph = Graph();
      Value x = graph.input({f16, {1, 8, 48, 64}});
      for (int number = 0; number < layers; ++number) x = layer(x);
      graph.output(x);
      return for_a_gpu(graph.descriptor());
    };
    const Generated two = plan(2);
    const Generated many = plan(32);
    EXPECT_LE(many.kernels.size(), two.kernels.size()) << kind;
    EXPECT_LE(many.plan.launches.size(), 16 * two.plan.launches.size()) << kind;
  }
}

TEST(GraphPlans, AValueThatLayersOnlyScaleAddsNoKernels) {
  const auto kernels = [](int layers) {
    Graph graph;
    Graph::Value x = graph.input({f16, {128, 64}});
    for (int layer = 0; layer < layers; ++layer) {
      const Graph::Value columns = graph.apply(op::reduce_mean({.axis = 0}), {x});
      x = graph.apply(op::mul(),
                      {x, graph.apply(op::sigmoid(), {graph.apply(op::reduce_mean(), {columns})})});
    }
    graph.output(x);
    return for_a_gpu(graph.descriptor()).kernels.size();
  };
  EXPECT_LE(kernels(32), kernels(8));
}

TEST(GraphPlans, ANamedLookUpChecksItsIndicesInTheSameLaunch) {
  const Descriptor named =
      Descriptor::of(op::gather(), {TensorType::named(f32, {100, "width"}), {i32, {64}}});
  const LaunchPlan plan = for_a_gpu(named).plan;
  EXPECT_THAT(plan.launches, testing::Each(testing::Field(&Launch::reports_faults, true)));
}

TEST(GraphPlans, EachConcatOfShortsKeepsItsOwnOutputScale) {
  Graph graph;
  const Graph::Value a = graph.input({i16, {64}, {}, Quantization{0.5F}});
  const Graph::Value b = graph.input({i16, {64}, {}, Quantization{0.25F}});
  for (const float scale : {2.0F, 8.0F})
    graph.output(graph.apply(op::concat({.quantization = Quantization{scale}}), {a, b}));
  EXPECT_THAT(for_a_gpu(graph.descriptor()).source, AllOf(HasSubstr("0x1p+1f"), HasSubstr("0x1p+3f")));
}

TEST(GraphPlans, APadIsOneLaunchAndFuses) {
  for (const Padding mode : {Padding::constant, Padding::edge, Padding::reflect, Padding::wrap}) {
    Graph graph;
    const Graph::Value x = graph.input({f32, {8, 16, 30, 30}});
    const Graph::Value biased = graph.apply(op::add(), {x, graph.input({f32, {16, 1, 1}})});
    const Graph::Value padded = graph.apply(op::pad({{0, 0, 1, 2}, {0, 0, 3, 1}, mode}), {biased});
    graph.output(graph.apply(op::reduce_max({.axis = 3}), {graph.apply(op::tanh(), {padded})}));
    EXPECT_EQ(for_a_gpu(graph.descriptor()).plan.launches.size(), 1) << graph.descriptor().json();
  }
}

TEST(GraphPlans, TheCanonicalFormParsesToItselfAndGivesTheSameSource) {
  for (int seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    const Descriptor descriptor =
        Descriptor::parse((seed % 2 == 0 ? random_op(dice) : random_graph(dice)).json);
    const Descriptor again = Descriptor::parse(descriptor.json());
    ASSERT_EQ(again.json(), descriptor.json());
    ASSERT_EQ(for_a_gpu(again).source, for_a_gpu(descriptor).source) << descriptor.json();
  }
}

/// Parsing is many times quicker than a driver's compile, so this reaches more paths than the device tests
/// do.
TEST(GraphPlans, RandomSourceParsesCleanlyUnderAnyHint) {
  const int first = setting("KILN_TEST_SEED", 0);
  for (int seed = first; seed < first + 15 * setting("KILN_TEST_GRAPHS", 6); ++seed) {
    Dice dice(seed);
    const RandomCase drawn = random_graph(dice);
    const Target& target = named_targets()[dice.between(0, std::ssize(named_targets()) - 1)];
    const Schedule hint = dice.between(0, 1) == 0 ? Schedule{} : dice.hint();
    std::string complaint;
    try {
      const std::string source = generate(Descriptor::parse(drawn.json), target, hint).source;
      const std::vector<tools::Diagnostic> diagnostics = tools::check_source(source);
      if (!diagnostics.empty()) complaint = to_string(diagnostics[0], source);
    } catch (const Error& error) {
      complaint = error.what();
    }
    EXPECT_EQ(complaint, "") << "KILN_TEST_SEED=" << seed << " under \"" << to_string(hint) << "\" for "
                             << target.name << "\nin " << drawn.json;
  }
}

TEST(GraphPlans, EachFusedBenchmarkIsOneLaunch) {
  int count = 0;
  for (const Json& entry : Json::parse(tools::read_file(KILN_BENCH_CASES))) {
    if (entry["group"] != "fused") continue;
    ++count;
    EXPECT_LE(for_a_gpu(Descriptor::parse(entry["descriptor"].dump())).plan.launches.size(),
              entry["name"] == "detection_head" ? 2 : 1)
        << entry["name"] << " " << entry["size"];
  }
  EXPECT_EQ(count, 12);
}

TEST(GraphPlans, DeadNodesAreDroppedAndCommonOnesShared) {
  const auto source = [](bool repeats, bool has_dead_nodes) {
    Graph graph;
    const Graph::Value x = graph.input({f32, {300, 200}});
    const auto weights = [&] { return graph.apply(op::softmax(0), {graph.apply(op::tanh(), {x})}); };
    const Graph::Value first = weights();
    graph.output(graph.apply(op::mul(), {first, repeats ? weights() : first}));
    if (has_dead_nodes) graph.apply(op::reduce_sum(), {graph.apply(op::erf(), {first})});
    const std::string text = for_a_gpu(graph.descriptor()).source;
    return text.substr(text.find("\n\n"));  // The opening comment quotes the descriptor.
  };
  EXPECT_EQ(source(false, true), source(false, false));
  EXPECT_EQ(source(true, false), source(false, false));
}

TEST(GraphPlans, AChainReusesItsWorkspace) {
  Graph graph;
  Graph::Value x = graph.input({f32, {512, 512}});
  for (int step = 0; step < 40; ++step) x = graph.apply(op::softmax(step % 2), {x});
  graph.output(x);
  const LaunchPlan plan = for_a_gpu(graph.descriptor()).plan;
  EXPECT_GE(plan.launches.size(), 20);
  EXPECT_LE(plan.workspace_bytes.number(), 3 * x.type().span_bytes());
}

/// Many stages, whose values are read again further on.
Descriptor random_tower(Dice& dice) {
  Graph graph;
  std::vector<Graph::Value> values{graph.input({f32, {512, 512}})};
  for (int step = 0; step < 30; ++step) {
    const Graph::Value last = values.back();
    const Graph::Value earlier = values[dice.between(std::max(0, step - 6), step)];
    const auto kind = dice.between(0, 3);
    values.push_back(kind == 0   ? graph.apply(op::softmax(dice.pick({0, 1})), {last})
                     : kind == 1 ? graph.apply(op::sigmoid(), {last})
                     : kind == 2 ? graph.apply(op::mul(), {last, earlier})
                                 : graph.apply(op::add(), {last, graph.input(last.type())}));
  }
  graph.output(values.back());
  return graph.descriptor();
}

TEST(GraphPlans, WhatTheWorkspaceHoldsIsReadAndNeverOverwrittenBefore) {
  for (int seed = 0; seed < 100; ++seed) {
    Dice dice(seed);
    const Descriptor tower = random_tower(dice);
    const ir::Program& program = state_of(tower).program();
    std::map<std::int64_t, int> owners;
    std::set<int> unread;
    for (const ir::Region& region : program.regions) {
      for (const ir::Node& node : region.body) {
        if (node.access.buffer < 0 || program.buffers[node.access.buffer].role != ir::Role::workspace)
          continue;
        int& owner = owners[program.buffers[node.access.buffer].offset.number()];
        if (node.op == ir::Op::store) unread.insert(owner = node.access.buffer);
        if (node.op == ir::Op::load) unread.erase(node.access.buffer);
        ASSERT_EQ(owner, node.access.buffer) << tower.json();
      }
    }
    ASSERT_THAT(unread, testing::IsEmpty()) << tower.json();
  }
}

TEST(GraphPlans, NormalizationsOverDifferentAxesStayWhole) {
  Graph graph;
  Graph::Value x = graph.input({f16, {128, 768}});
  const Graph::Value gamma = graph.input({f16, {768}});
  for (int block = 0; block < 3; ++block)
    x = graph.apply(op::add(), {x, graph.apply(op::softmax(0), {graph.apply(op::layer_norm(), {x, gamma})})});
  graph.output(x);
  EXPECT_LE(for_a_gpu(graph.descriptor()).plan.launches.size(), 9);
}

TEST(GraphPlans, CostlyWorkIsNotRepeatedAlongABroadcastButCheapWorkIs) {
  const auto launches = [](const Op& op) {
    Graph graph;
    const Graph::Value row = graph.apply(op, {graph.input({f32, {4096}})});
    graph.output(graph.apply(op::add(), {graph.input({f32, {4096, 4096}}), row}));
    return for_a_gpu(graph.descriptor()).plan.launches.size();
  };
  EXPECT_EQ(launches(op::neg()), 1);
  EXPECT_EQ(launches(op::gelu()), 2);
}

TEST(GraphPlans, AWideConcatIsNotCutAgainForEachConsumer) {
  constexpr int count = 500;
  Graph graph;
  std::vector<Graph::Value> columns;
  columns.reserve(count);
  for (int i = 0; i < count; ++i) columns.push_back(graph.input({f32, {count, 1}}));
  for (const Graph::Value& row :
       graph.apply_all(op::split({.count = count}), {graph.apply(op::concat({.axis = 1}), columns)}))
    graph.output(row);
  EXPECT_LE(for_a_gpu(graph.descriptor()).plan.launches.size(), 6);
}

TEST(GraphPlans, ALongSumOfLookUpsIsCutRarely) {
  Graph graph;
  const auto look_up = [&] {
    return graph.apply(op::gather(), {graph.input({f32, {1000, 64}}), graph.input({i64, {128}})});
  };
  Graph::Value sum = look_up();
  for (int i = 1; i < 40; ++i) sum = graph.apply(op::add(), {sum, look_up()});
  graph.output(sum);
  EXPECT_LE(for_a_gpu(graph.descriptor()).plan.launches.size(), 9);
}

TEST(GraphPlans, TheLargestTensorHasASchedule) {
  EXPECT_EQ(for_a_gpu(Descriptor::of(op::neg(), {{u8, {1LL << 62}}})).plan.launches.size(), 1);
}

TEST(GraphPlans, RunningValuesFitLocalMemory) {
  for (const int axis : {0, 1}) {
    Graph graph;
    for (int i = 0; i < 6; ++i)
      graph.output(graph.apply(op::arg_max({.axis = axis}),
                               {graph.input({i64, {axis == 0 ? 3000 : 8, axis == 0 ? 64 : 3000}})}));
    const Generated generated = for_a_gpu(graph.descriptor());
    const Schedule schedule = parse_schedule(generated.plan.launches.at(0).schedule);
    ASSERT_EQ(generated.plan.launches.size(), 1);
    EXPECT_LE(6 * 12 * schedule.group * (axis == 0 ? schedule.vector : 1), find_target("nvidia").local_bytes);
  }
}

TEST(GraphPlans, ALadderOfValuesUsedTwiceDoesNotGrowExponentially) {
  Graph graph;
  Graph::Value x = graph.input({f32, {1000}});
  for (int rung = 0; rung < 60; ++rung) {
    x = graph.apply(op::add(),
                    {graph.apply(op::slice({{0}, {-1}}), {x}), graph.apply(op::slice({{1}, {1000}}), {x})});
  }
  graph.output(x);
  EXPECT_LT(for_a_gpu(graph.descriptor()).source.size(), 1'000'000);
}

TEST(GraphPlans, TheLongestChainNeedsNoDeepStack) {
  const LaunchPlan plan = for_a_gpu(Descriptor::parse(chain_text(100'000))).plan;
  EXPECT_GE(plan.launches.size(), 1);
  EXPECT_LT(plan.launches.size(), 10'000);
}

}  // namespace
}  // namespace kiln::test
