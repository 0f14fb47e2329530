// Named extents, on either back end.
#include <bit>
#include <numeric>

#include <gmock/gmock.h>

#include "tests/device/graph_harness.h"
#include "tests/support/errors.h"

namespace kiln::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Plan compile_named(const Descriptor& descriptor, Dice& /*dice*/) {
  return shared_runtime().compile(descriptor);
}

Tensor counting(const std::vector<std::int64_t>& dims) {
  const TensorType type{DType::i32, dims};
  std::vector<int> values(type.element_count());
  std::iota(values.begin(), values.end(), 1);
  return shared_runtime().upload(type, values);
}

std::vector<int> ints_of(const Descriptor& descriptor, const std::vector<Tensor>& inputs) {
  return shared_runtime().download<int>(shared_runtime().run(descriptor, inputs)[0]);
}

TensorType ints(const DimList& dims) {
  return TensorType::named(DType::i32, dims);
}

TEST(Named, OneBinaryAppendsAtEveryLength) {
  const Descriptor append = Descriptor::concat({ints({2, "past"}), ints({2, 1})}, {.axis = 1});
  EXPECT_THAT(ints_of(append, {counting({2, 2}), counting({2, 1})}), ElementsAre(1, 2, 1, 3, 4, 2));
  const std::uint64_t compiled = shared_runtime().counters().compiled;
  EXPECT_THAT(ints_of(append, {counting({2, 0}), counting({2, 1})}), ElementsAre(1, 2));
  EXPECT_THAT(ints_of(append, {counting({2, 1}), counting({2, 1})}), ElementsAre(1, 1, 2, 2));
  EXPECT_EQ(ints_of(append, {counting({2, 70'000}), counting({2, 1})}).back(), 2);
  EXPECT_EQ(shared_runtime().counters().compiled, compiled);
}

TEST(Named, AKernelTakesAnOffsetOfMinusOne) {
  const Descriptor padded = Descriptor::parse(
      R"({"type": "pad", "mode": "edge", "before": [1, 1], "after": [0, 1], "dtype": "i32", "dims": ["h", "w"]})");
  EXPECT_THAT(ints_of(padded, {counting({1, 2})}), ElementsAre(1, 1, 2, 2, 1, 1, 2, 2));
}

TEST(Named, AResizeKeepsAnInfinityInItsOwnRow) {
  Runtime& rt = shared_runtime();
  const float infinity = std::numeric_limits<float>::infinity();
  const Tensor x = rt.upload<float>({DType::f32, {2, 2}}, {1, 3, infinity, infinity});
  for (const bool antialias : {false, true}) {
    const Op resize = op::resize({.shape = {2, 1}, .mode = Interpolation::linear, .antialias = antialias});
    const Descriptor named = Descriptor::of(resize, {TensorType::named(DType::f32, {"rows", 2})});
    EXPECT_EQ(rt.download<float>(rt.run(named, {x})[0])[0], 2);
  }
}

TEST(Named, AGatherReportsItsBoundAndReadsNothingFromAnEmptyTable) {
  Runtime& rt = shared_runtime();
  const Plan plan = rt.compile(Descriptor::gather(ints({"rows", "width"}), ints({2})));
  const Tensor ids = rt.upload<int>({DType::i32, {2}}, {-1, 1});
  const Tensor out = counting({2, 2});
  plan.run({counting({3, 2}), ids}, {out}).wait();
  EXPECT_THAT(rt.download<int>(out), ElementsAre(5, 6, 3, 4));
  const auto bound_reported = [&](const Tensor& table, const Tensor& result) -> std::uint64_t {
    try {
      plan.run({table, ids}, {result}).wait();
    } catch (const IndexError& error) {
      EXPECT_THROW(rt.check(), IndexError);
      rt.mark_written(result);
      return error.bound();
    }
    return 99;
  };
  EXPECT_EQ(bound_reported(counting({1, 2}), out), 1);
  EXPECT_THAT(rt.download<int>(out), ElementsAre(1, 2, 0, 0));
  EXPECT_EQ(bound_reported(counting({0, 2}), out), 0);
  EXPECT_THAT(rt.download<int>(out), ElementsAre(0, 0, 0, 0));
  EXPECT_EQ(bound_reported(counting({1, 0}), counting({2, 0})), 1) << "with nothing to write";
}

TEST(Named, LongReductionsRunInPartsAndShortOnesAtOnce) {
  Runtime& rt = shared_runtime();
  const Descriptor maximum = Descriptor::reduce_max(ints({"n"}));
  const Descriptor sum = Descriptor::of(op::reduce_sum(), {ints({"n"})});
  const Descriptor place = Descriptor::of(op::arg_max(), {ints({"n"})});
  for (const std::int64_t n : {1, 5, 32'768, 300'001}) {
    EXPECT_THAT(ints_of(maximum, {counting({n})}), ElementsAre(n));
    EXPECT_THAT(ints_of(sum, {counting({n})}), ElementsAre(static_cast<int>(n * (n + 1) / 2)));
    EXPECT_THAT(rt.download<std::int64_t>(rt.run(place, {counting({n})})[0]), ElementsAre(n - 1));
  }
  EXPECT_THAT(ints_of(maximum, {counting({0})}), ElementsAre(INT32_MIN));
  EXPECT_THAT(ints_of(sum, {counting({0})}), ElementsAre(0));
  EXPECT_THAT(error_of([&] { rt.run(place, {counting({0})}); }), HasSubstr("no maximum, where n = 0"));
  EXPECT_EQ(rt.compile(maximum).launch_count({{"n", 5}}), 1);
}

TEST(Named, AFloatMaximumKeepsItsBitsAcrossPartsAndIsOneLaunchWithoutThem) {
  Runtime& rt = shared_runtime();
  const Descriptor maximum = Descriptor::reduce_max(TensorType::named(DType::f32, {"n"}));
  EXPECT_EQ(rt.compile(maximum).launch_count({{"n", 5}}), 1);
  // These rise: -2, -1, the negative denormal and zero, the positive zero and denormals, and NaN of either
  // sign.
  const std::vector<std::uint32_t> rising{0xC0000000, 0xBF800000, 0x80000001, 0x80000000, 0,
                                          1,          2,          0x7FC00000, 0xFFC00000};
  for (std::size_t i = 1; i < rising.size(); ++i) {
    for (const std::size_t place : {3, 40'000}) {
      std::vector<float> values(40'001, std::bit_cast<float>(rising[i - 1]));
      values[place] = std::bit_cast<float>(rising[i]);
      const Tensor result = rt.run(maximum, {rt.upload({DType::f32, {40'001}}, values)})[0];
      EXPECT_EQ(std::bit_cast<std::uint32_t>(rt.download<float>(result)[0]), rising[i]) << place;
    }
  }
}

TEST(Named, AnEmptyRemainderOfALongRowBeatsNothing) {
  Runtime& rt = shared_runtime();
  std::vector<std::int8_t> values(32'768, -5);
  values[7] = -1;
  const Tensor row = rt.upload({DType::i8, {std::ssize(values)}}, values);
  const Descriptor place = Descriptor::of(op::arg_max(), {TensorType::named(DType::i8, {"n"})});
  EXPECT_THAT(rt.download<std::int64_t>(rt.run(place, {row})[0]), ElementsAre(7));
}

TEST(Named, ALongSumKeepsItsSmallTerms) {
  Runtime& rt = shared_runtime();
  const Tensor one = rt.upload<float>({DType::f32, {1}}, {0.1F});
  TensorType columns = TensorType::named(DType::f32, {"n", "c"});
  columns.strides = {0, 0};
  const Tensor tenths(one.buffer(), {DType::f32, {2'000'000, 2}, {0, 0}});
  const Descriptor mean = Descriptor::of(op::reduce_mean({.axis = 0}), {columns});
  EXPECT_THAT(rt.download<float>(rt.run(mean, {tenths})[0]), testing::Each(testing::FloatNear(0.1F, 2e-5F)));
}

TEST(Named, TheExtremeOfNothingIsThatOfItsOwnType) {
  for (const DType dtype : {DType::boolean, DType::i8, DType::u16, DType::f16, DType::f64}) {
    const auto extremes = [&](const Dim& extent) {
      Graph graph;
      const auto x = graph.input(TensorType::named(dtype, {extent}));
      graph.output(graph.apply(op::reduce_max(), {x}));
      if (dtype != DType::f64) graph.output(graph.apply(op::reduce_min(), {x}));
      return graph.descriptor();
    };
    Dice dice(1);
    EXPECT_TRUE(
        matches_reference(shared_runtime().compile(extremes("n")), {{}}, extremes(0).json(), dice, false))
        << name_of(dtype);
  }
}

TEST(Named, TheWorkspaceFollowsTheSizes) {
  Runtime& rt = shared_runtime();
  Graph graph;
  const auto turned = graph.apply(op::transpose(), {graph.input(ints({"n", 3}))});
  const auto flat = graph.apply(op::reshape({-1}), {turned});
  graph.output(graph.apply(op::slice({.starts = {1}, .ends = {"2*n"}}), {flat}));
  const Plan plan = rt.compile(graph.descriptor());
  EXPECT_THAT(ints_of(plan.descriptor(), {counting({2, 3})}), ElementsAre(4, 2, 5));
  EXPECT_THAT(ints_of(plan.descriptor(), {counting({0, 3})}), IsEmpty());
  EXPECT_EQ(ints_of(plan.descriptor(), {counting({5000, 3})}).back(), 14'999);

  const auto bytes = static_cast<std::int64_t>(plan.workspace_bytes({{"n", 1001}}));
  const Tensor out = counting({2001});
  const Tensor enough = rt.empty({DType::u8, {bytes}});
  plan.run({counting({1001, 3})}, {out}, {.workspace = &enough}).wait();
  EXPECT_EQ(rt.download<int>(out).back(), 3002);
  EXPECT_THAT(error_of([&] {
                plan.run({counting({2001, 3})}, {counting({4001})}, {.workspace = &enough});
              }),
              HasSubstr("the workspace is too small"));
  EXPECT_THAT(error_of([&] { plan.workspace_bytes(); }), HasSubstr(R"(the extent "n" has no value)"));
}

TEST(Named, TensorsThatDoNotFitAreRefused) {
  Runtime& rt = shared_runtime();
  TensorType padded = ints({2, "n"});
  padded.strides = {4, 1};
  const Plan plan =
      rt.compile(Descriptor::of(op::add(), {ints({2, "n"}), ints({"n"})}).with_outputs({padded}));
  const Buffer room = rt.allocate(64);
  const auto complaint = [&](std::int64_t first, std::int64_t second, const TensorType& out) {
    return error_of([&] { plan.run({counting({2, first}), counting({second})}, {Tensor(room, out)}); });
  };
  EXPECT_EQ(
      complaint(3, 1, {DType::i32, {2, 3}, {4, 1}}),
      "add: input 1 has the wrong dims: it is i32[1], and the plan needs i32[n], where n = 3 (from input 0)");
  EXPECT_THAT(complaint(3, 3, {DType::i32, {2, 2}, {4, 1}}), HasSubstr("output 0 has the wrong dims"));
  EXPECT_THAT(complaint(3, 3, {DType::i32, {2, 3}}), HasSubstr("output 0 has the wrong strides"));
  EXPECT_THAT(complaint(5, 5, {DType::i32, {2, 5}, {4, 1}}), HasSubstr("make elements overlap"));
  const Tensor dense(room, {DType::i32, {2, 4}});
  plan.run({counting({2, 4}), counting({4})}, {dense}).wait();
  EXPECT_THAT(rt.download<int>(dense), ElementsAre(2, 4, 6, 8, 6, 8, 10, 12));
  EXPECT_THAT(error_of([&] {
                plan.run({counting({2, 4}), Tensor(room, {DType::i32, {4}}, 4)}, {dense});
              }),
              HasSubstr("output 0 overlaps input 1"));
  EXPECT_THAT(error_of([&] { rt.empty(ints({"n"})); }), HasSubstr("only a descriptor may have"));
}

TEST(Named, AReplayBindsEachStep) {
  Runtime& rt = shared_runtime();
  const Plan twice = rt.compile(Descriptor::concat({ints({"n"}), ints({"n"})}));
  const Tensor middle = counting({4});
  const Tensor out = counting({8});
  const Tensor two = counting({2});
  const Tensor none = counting({0});
  const std::vector<ReplayStep> steps{
      {twice, {two, two}, {middle}}, {twice, {none, none}, {none}}, {twice, {middle, middle}, {out}}};
  const Replay replay(rt, steps);
  replay.run().wait();
  EXPECT_THAT(rt.download<int>(out), ElementsAre(1, 2, 1, 2, 1, 2, 1, 2));
  EXPECT_EQ(replay.launch_count(), 2);
}

TEST(RandomNamedOps, MatchUnderTheDevicesRules) {
  for_each_named_seed(6, random_core_op, compile_named);
  for_each_named_seed(7, random_op, compile_named);
}

TEST(RandomNamedProducts, MatchUnderTheDevicesRules) {
  for_each_named_seed(14, random_layer, compile_named);
}

TEST(RandomProductsOfViews, MatchUnderTheDevicesRulesWithNames) {
  for_each_named_seed(26, random_product_of_views, compile_named);
}

TEST(RandomNamedGraphs, MatchUnderTheDevicesRules) {
  for_each_named_seed(
      8, [](Dice& dice) { return random_graph(dice); }, compile_named);
}

TEST(Named, CountsAndExtentsMatchTheReference) {
  const Descriptor descriptor =
      Descriptor::parse(R"({"type": "graph", "inputs": [{"name": "x", "dtype": "i64", "dims": [2, 3, 2]}],
      "nodes": [{"type": "iota", "dims": [2, 3, 2], "axis": 1, "out": ["i"]}, {"type": "extents", "sizes": [5, 7], "out": ["e"]},
                {"type": "mul", "in": ["i", "e"], "out": ["p"]}, {"type": "add", "in": ["x", "p"], "out": ["y"]}], "outputs": ["y"]})");
  Dice dice(1);
  EXPECT_TRUE(matches_reference(shared_runtime().compile(descriptor), dice, false));
}

}  // namespace
}  // namespace kiln::test
