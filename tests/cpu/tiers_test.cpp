// The CPU back end has tiers while it records, so the policy is tested here, where a plan costs no compile.
#include <numeric>
#include <thread>

#include "runtime/core/runtime_state.h"
#include "tests/support/errors.h"
#include "tests/support/scratch_folder.h"

namespace kiln::test {
namespace {

using detail::Tiers;

class Tiered : public testing::Test {
 protected:
  void start(RuntimeOptions options) {
    options.device = "cpu";
    options.record = folder / "ops.jsonl";
    std::filesystem::remove(options.record);
    rt = Runtime(options);
  }
  Tiered() { start({}); }

  Tensor counting(const std::vector<std::int64_t>& dims) {
    const TensorType type{DType::i32, dims};
    std::vector<int> values(type.element_count());
    std::iota(values.begin(), values.end(), 1);
    return rt.upload(type, values);
  }

  void sum(std::int64_t length, std::uint64_t calls = 1) {
    const Tensor values = counting({1, length});
    for (; calls > 1; --calls) rt.apply(op::reduce_sum(), {values});
    EXPECT_EQ(rt.download<int>(rt.apply(op::reduce_sum(), {values}))[0], length * (length + 1) / 2);
  }

  /// After the background's work so far.
  Tiers::Load load() {
    rt.compile_async(Descriptor::of(op::neg(), {{DType::f32, {++markers}}}), Priority::background).get();
    return state_of(rt).tiers->load();
  }

  /// The first inputs of the ops of a type that have been planned.
  std::vector<std::string> planned(const std::string& type = "reduce_sum") const {
    std::vector<std::string> inputs;
    for (const Descriptor& op : parse_manifest(content_of(folder / "ops.jsonl"))) {
      if (op.type() == type) inputs.push_back(to_string(op.inputs()[0]));
    }
    return inputs;
  }

  const ScratchFolder folder;
  Runtime rt{{.device = "cpu"}};
  std::int64_t markers = 0;
};

TEST_F(Tiered, FreesOnlyWhatVariesAndRemembersABoundedNumberOfShapes) {
  for (int length = 0; length < 10; ++length) sum(length);
  for (int length = 10; length < 1030; ++length) {
    const std::vector<TensorType> inputs{{DType::i32, {2, length}}};
    state_of(rt).tiers->choose(op::reduce_sum(), inputs);
  }
  EXPECT_EQ(load().dynamic_shapes, 1024);
  EXPECT_THAT(planned(), testing::ElementsAre("i32[1, 0]", "i32[1, 1]", "i32[1, n0]", "i32[n0, n1]"));
}

TEST_F(Tiered, RunningIntoTheCallersTensorsMovesToNamesToo) {
  for (std::int64_t length = 2; length < 8; ++length) {
    const Tensor values = counting({1, length});
    const Tensor total = rt.empty({DType::i32, {}});
    const auto descriptor = Descriptor::of(op::reduce_sum(), {values.type()});
    rt.run(descriptor, {values}, {total}).wait();
    EXPECT_EQ(rt.download<int>(total)[0], length * (length + 1) / 2);
    EXPECT_THROW(rt.run(descriptor, {counting({1, 9})}, {total}), Error);
  }
  EXPECT_EQ(planned().size(), 3);
}

TEST_F(Tiered, AnExtentThatIsBroadcastStaysANumber) {
  for (const std::int64_t rows : {2, 3, 4}) rt.apply(op::add(), {counting({rows}), counting({rows})});
  for (const std::int64_t rows : {2, 3, 4}) {
    const std::vector<int> sums = rt.download<int>(rt.apply(op::add(), {counting({rows}), counting({1})}));
    EXPECT_EQ(sums.size(), rows);
    EXPECT_EQ(sums.back(), rows + 1);
  }
  EXPECT_EQ(planned("add").size(), 4);
  EXPECT_ERROR(rt.apply(op::add(), {counting({5}), counting({6})}), "broadcast");
}

TEST_F(Tiered, AttributesThatFollowTheExtentsBecomeFormulas) {
  for (std::int64_t n = 2; n < 12; ++n) {
    const std::int64_t batch = n % 3 + 1;
    const Tensor tokens = counting({batch, n, 6});
    EXPECT_THAT(rt.apply(op::reshape({batch * n, 2, 3}), {tokens}).type().dims,
                testing::ElementsAre(batch * n, 2, 3));
    EXPECT_EQ(rt.download<int>(rt.apply(op::slice({{n - 1}, {n}}), {counting({n})}))[0], n);
    for (const std::int64_t part : {0, 2, 4})
      EXPECT_EQ(rt.download<int>(rt.apply(op::slice({{part}, {part + 2}, {2}}), {tokens}))[0], part + 1);
    // Nothing tells this one's start.
    EXPECT_EQ(rt.download<int>(rt.apply(op::slice({{n * n, 0}, {999, 1}}), {counting({200 + n, 1})}))[0],
              n * n + 1);
  }
  EXPECT_EQ(planned("reshape").size(), 3);
  EXPECT_EQ(planned("slice").size(), 3 + (3 + 3) + 10);
}

TEST_F(Tiered, LayersFindAFormForEveryLength) {
  const Tensor weights = rt.upload<std::int8_t>({DType::i8, {1, 1, 3}}, {1, 2, 3});
  for (std::int64_t n = 4; n < 14; ++n) {
    const Tensor ones = rt.upload({DType::u8, {1, 1, n}}, std::vector<std::uint8_t>(n, 1));
    const auto sum_of = [&](const kiln::Op& op, const std::vector<Tensor>& inputs) {
      const std::vector<int> sums = rt.download<int>(rt.apply(op, inputs));
      return std::reduce(sums.begin(), sums.end());
    };
    EXPECT_EQ(sum_of(op::conv({.before = {1}}), {ones, weights}), 6 * (n - 1) - 1);
    EXPECT_EQ(sum_of(op::conv_transpose({{2}}), {ones, weights}), 6 * n);
    EXPECT_EQ(sum_of(op::matmul(), {ones, Tensor(ones.buffer(), {DType::u8, {n}})}), n);
    EXPECT_EQ(sum_of(op::resize({{1, 3 * n}}), {counting({1, n})}), 3 * n * (n + 1) / 2);
    EXPECT_EQ(rt.apply(op::resize({.shape = {(n + 1) / 2}, .axes = {2}}), {ones}).type().dims[2],
              (n + 1) / 2);
  }
  for (const char* type : {"conv", "conv_transpose", "matmul"}) EXPECT_EQ(planned(type).size(), 3) << type;
  EXPECT_LE(planned("resize").size(), 6);
}

TEST_F(Tiered, EachOpFindsItsFormByItsOwnRules) {
  const std::vector<std::function<kiln::Op(std::int64_t)>> calls{
      [](auto) {
        return op::slice({{0}, {std::int64_t{1} << 62}, {0}, {2}});
      },
      [](auto) {
        return op::slice({{-1}, {INT64_MIN}, {0}, {-3}});
      },
      [](auto) {
        return op::slice({{1}, {-2}});
      },
      [](auto) {
        return op::slice({{0}, {8}});
      },
      [](std::int64_t n) {
        return op::slice({{1}, {n}, {0}, {3}});
      },
      [](std::int64_t n) {
        return op::slice({{n / 2}, {n - 1}});
      },
      [](auto) { return op::split({.count = 3}); },
      [](auto) {
        return op::split({.sizes = {2, -1, 1}});
      },
      [](std::int64_t n) {
        return op::split({.sizes = {n / 2, n - n / 2}});
      },
      [](std::int64_t n) {
        return op::split({.sizes = {n - 3, 3}});
      },
      [](auto) {
        return op::reshape({0, -1, 2});
      },
      [](std::int64_t n) {
        return op::reshape({2 * n, 2});
      },
      [](auto) {
        return op::broadcast({2, 1, 1});
      },
      [](std::int64_t n) {
        return op::broadcast({n, n, 4});
      },
      [](std::int64_t n) {
        return op::tile({1, n});
      }};
  Runtime baking({.device = "cpu"});
  for (const auto& call : calls) {
    for (const bool is_graph : {false, true}) {
      start({});
      for (std::int64_t n = 10; n < 24; ++n) {
        const Tensor x = counting({n, 4});
        Graph graph;
        for (const Graph::Value& y :
             graph.apply_all(call(n), {graph.apply(op::neg(), {graph.input(x.type())})}))
          graph.output(y);
        const Descriptor descriptor = is_graph ? graph.descriptor() : Descriptor::of(call(n), {x.type()});
        EXPECT_EQ(rt.download<int>(rt.run(descriptor, {x}).back()),
                  baking.download<int>(
                      baking.run(descriptor, {baking.upload(x.type(), rt.download<int>(x))}).back()));
      }
      EXPECT_LE(parse_manifest(content_of(folder / "ops.jsonl")).size(), 4) << call(10).json();
    }
  }
}

TEST_F(Tiered, AnOpThatNoFormulaFitsGoesBackToBakingWithAWarning) {
  std::vector<std::string> warnings;
  start({.on_warning = [&](std::string_view message) { warnings.emplace_back(message); }});
  for (std::int64_t n = 4; n < 60; ++n)
    EXPECT_EQ(rt.download<int>(rt.split(counting({n * n}), {.sizes = {n, -1}})[1])[0], n + 1);
  const std::vector<std::string> inputs = planned("split");
  EXPECT_LE(std::ranges::count(inputs, "i32[n0]"), 12);
  EXPECT_THAT(warnings, testing::ElementsAre(testing::HasSubstr("this split has needed a compile for each")));
}

TEST_F(Tiered, AGraphMovesToNamesAndStillTakesOnlyItsOwnShape) {
  const auto total = [](std::int64_t length) {
    Graph graph;
    graph.output(
        graph.apply(op::reduce_sum(), {graph.apply(op::neg(), {graph.input({DType::i32, {length}})})}));
    return graph.descriptor();
  };
  for (int n = 2; n < 9; ++n)
    EXPECT_EQ(rt.download<int>(rt.run(total(n), {counting({n})})[0])[0], -n * (n + 1) / 2);
  EXPECT_EQ(planned("graph").size(), 3);
  EXPECT_ERROR(rt.run(total(7), {counting({8})}), "input 0 has the wrong dims");
}

TEST_F(Tiered, APlanWithNamesThatTheCallerCompiledServesAtOnce) {
  rt.compile(Descriptor::of(op::reduce_sum(), {TensorType::named(DType::i32, {"rows", "columns"})}));
  sum(5);
  EXPECT_EQ(planned().size(), 1);
  rt.run(Descriptor::of(op::abs(), {TensorType::named(DType::i32, {"length"})}), {counting({2})});
  rt.apply(op::abs(), {counting({3})});
  EXPECT_EQ(planned("abs").size(), 1);
}

TEST_F(Tiered, AlwaysSpecializingBakesEachShapeAndKeepsFew) {
  setenv("KILN_ALWAYS_SPECIALIZE", "1", 1);
  start({.max_variants = 3});
  unsetenv("KILN_ALWAYS_SPECIALIZE");
  for (int length = 1; length <= 8; ++length) sum(length);
  EXPECT_EQ(planned().size(), 8);
  EXPECT_EQ(load().variants, 3);
  const auto is_kept = [&](std::int64_t length) {
    return state_of(rt).plans.holds(Descriptor::of(op::reduce_sum(), {{DType::i32, {1, length}}}).json());
  };
  EXPECT_FALSE(is_kept(5));
  EXPECT_TRUE(is_kept(6));
}

TEST_F(Tiered, VariantsStayWithinTheirMemory) {
  const std::size_t one =
      rt.compile(Descriptor::of(op::reduce_sum(), {{DType::i32, {1 << 18}}})).workspace_bytes();
  start({.always_specialize = true, .max_variant_bytes = 2 * one});
  for (const DType dtype : {DType::i32, DType::u32, DType::f32})
    rt.apply(op::reduce_sum(), {rt.upload({dtype, {1 << 18}}, std::vector<char>(1 << 20))});
  EXPECT_EQ(load().variants, 2);
  EXPECT_EQ(load().variant_bytes, 2 * one);
}

TEST_F(Tiered, AHotShapeDisplacesOnlyAnIdleVariant) {
  start({.max_variants = 2});
  for (std::uint64_t call = 0; call < 3 * Tiers::hot_calls; ++call) {
    for (const int length : {1, 2, 3}) sum(length);
  }
  EXPECT_EQ(load().dynamic_shapes, 1);
  EXPECT_EQ(planned().size(), 3);
  sum(3, 2 * Tiers::hot_calls);
  EXPECT_EQ(load().dynamic_shapes, 0);
  EXPECT_EQ(load().variants, 2);
  EXPECT_EQ(planned().back(), "i32[1, 3]");
}

TEST_F(Tiered, AVariantThatFoundNoMemoryIsTriedAgainWhenOthersAreIdle) {
  const auto sum_of = [](int power) {
    return Descriptor::of(op::reduce_sum(), {{DType::i32, {1 << power}}});
  };
  const std::vector ops{sum_of(20), sum_of(19), sum_of(18)};
  const std::size_t room = rt.compile(ops[0]).workspace_bytes() + rt.compile(ops[1]).workspace_bytes();
  start({.max_variant_bytes = room});
  for (std::uint64_t call = 0; call < Tiers::hot_calls + 1; ++call) {
    for (const Descriptor& op : ops) state_of(rt).tiers->choose(op);
  }
  EXPECT_EQ(load().dynamic_shapes, 1);
  for (std::uint64_t call = 0; call < 3 * Tiers::hot_calls; ++call) state_of(rt).tiers->choose(ops[2]);
  EXPECT_EQ(load().dynamic_shapes, 0);
  EXPECT_LE(load().variant_bytes, room);
}

TEST_F(Tiered, LengthsThatAreEachHotForAMomentAreSoonLeftAlone) {
  for (int length = 1; length <= 12; ++length) sum(length, Tiers::hot_calls + 10);
  EXPECT_EQ(load().variants, 2 + 2);
}

TEST_F(Tiered, ThreadsGetRightResultsWhileVariantsAreSwappedIn) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int round = 0; round < 4; ++round) {
        for (int length = 1; length <= 40; ++length) sum(length, Tiers::hot_calls / 8);
      }
    });
  }
  threads.clear();
  // The runtime's thread may have fallen behind.
  for (int length = 1; length <= 40; ++length) {
    load();
    sum(length);
  }
  EXPECT_EQ(load().variants, Tiers::variants_a_family);
}

}  // namespace
}  // namespace kiln::test
