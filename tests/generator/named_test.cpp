// Named extents, as far as they need no device.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <kiln/graph.h>

#include "generator/descriptor/state.h"
#include "generator/emit/text.h"
#include "generator/extent/formula.h"
#include "generator/generate.h"
#include "tests/support/errors.h"
#include "tests/support/naming.h"
#include "tests/support/setting.h"

namespace kiln::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TensorType floats(const DimList& dims) {
  return TensorType::named(DType::f32, dims);
}

std::string inferred(const Op& op, const std::vector<DimList>& inputs) {
  std::vector<TensorType> types(inputs.size());
  std::ranges::transform(inputs, types.begin(), floats);
  return to_string(Descriptor::of(op, types).outputs().back());
}

/// A formula with its value, worked out apart from the code under test.
std::pair<std::string, std::int64_t> random_formula(Dice& dice, const std::array<std::int64_t, 2>& values,
                                                    int depth) {
  if (depth == 0) {
    const std::int64_t which = dice.between(0, 9);
    return which < 4 ? std::pair(anonymous_names()[which % 2], values[which % 2])
                     : std::pair(std::to_string(which - 4), which - 4);
  }
  const auto [left, a] = random_formula(dice, values, depth - 1);
  const auto [right, b] = random_formula(dice, values, static_cast<int>(dice.between(0, depth - 1)));
  const std::int64_t divisor = dice.between(1, 8);
  return dice.pick<std::pair<std::string, std::int64_t>>(
      {{fmt::format("({} + {})", left, right), a + b},
       {fmt::format("({} - {})", left, right), a - b},
       {fmt::format("{} * {}", left, right), a * b},
       {fmt::format("({} / {})", left, divisor), std::max<std::int64_t>(a, 0) / divisor},
       {fmt::format("min({}, {})", left, right), std::min(a, b)},
       {fmt::format("max({}, {})", left, right), std::max(a, b)}});
}

TEST(Extents, FormulasKeepTheirValuesAndTheirText) {
  Dice dice(5);
  for (int round = 0; round < 3000; ++round) {
    const std::array<std::int64_t, 2> values{dice.between(0, 9), dice.between(0, 2)};
    const auto [text, value] = random_formula(dice, values, 3);
    const Extent extent = parse_extent(text);
    ASSERT_EQ(extent.at({anonymous_names(), values}), value) << text << " became " << to_string(extent);
    ASSERT_EQ(to_string(parse_extent(to_string(extent))), to_string(extent)) << text;
  }
}

TEST(NamedDescriptors, InferFormulas) {
  EXPECT_EQ(inferred(op::concat({.axis = 1}), {{"b", "past", 64}, {"b", 1, 64}}), "f32[b, past + 1, 64]");
  EXPECT_EQ(inferred(op::concat(), {{"past"}, {"seq"}, {"past"}}), "f32[2*past + seq]");
  EXPECT_EQ(inferred(op::reshape({-1, 64}), {{"b", "seq", 768}}), "f32[12*b*seq, 64]");
  EXPECT_EQ(inferred(op::reshape({0, -1}), {{"b", "past + 1", 8}}), "f32[b, 8*past + 8]");
  EXPECT_EQ(inferred(op::slice({{1}, {INT64_MAX}}), {{"n"}}), "f32[max(n - 1, 0)]");
  EXPECT_EQ(inferred(op::slice({{-4}, {INT32_MAX}}), {{"n"}}), "f32[min(n, 4)]");
  EXPECT_EQ(inferred(op::slice({{-1}, {INT64_MIN}, {0}, {-1}}), {{"n"}}), "f32[n]");
  EXPECT_EQ(inferred(op::split({.count = 2}), {{"2*n"}}), "f32[n]");
  EXPECT_EQ(inferred(op::pad({{1}, {2}}), {{"n"}}), "f32[n + 3]");
  EXPECT_EQ(inferred(op::add(), {{"n", 1}, {"m"}}), "f32[n, m]");
  EXPECT_EQ(inferred(op::add(), {{"n"}, {768}}), "f32[768]");
}

TEST(NamedDescriptors, BindToWhatNumbersWouldGive) {
  const auto flatten = [](const DimList& dims) {
    return Descriptor::of(op::reshape({-1, 4}), {floats(dims)});
  };
  const Descriptor named = flatten({"seq", "batch", 8});
  EXPECT_THAT(named.names(), ElementsAre("seq", "batch"));
  EXPECT_EQ(named.sizes_of({floats({3, 0, 8})}), (Sizes{{"batch", 0}, {"seq", 3}}));
  EXPECT_EQ(named.bind({{"seq", 3}, {"batch", 2}, {"other", 1}}).json(), flatten({3, 2, 8}).json());
  EXPECT_EQ(named.bind({{"seq", 3}}).json(), flatten({3, "batch", 8}).json());
  EXPECT_EQ(Descriptor::parse(named.json()).json(), named.json());
  EXPECT_THAT(error_of([&] { named.bind({{"seq", -3}}); }), HasSubstr(R"("seq" must be 0 or more)"));
}

TEST(NamedDescriptors, SolveSumsAndProductsInTheirInputs) {
  const Descriptor op =
      Descriptor::concat({floats({"past + seq"}), floats({"seq"}), floats({"2*seq*k + 1"})});
  const auto sizes = [&](std::int64_t first, std::int64_t second, std::int64_t third) {
    return op.sizes_of({floats({first}), floats({second}), floats({third})});
  };
  EXPECT_EQ(sizes(10, 3, 13), (Sizes{{"k", 2}, {"past", 7}, {"seq", 3}}));
  EXPECT_THAT(error_of([&] { sizes(2, 3, 13); }),
              HasSubstr("input 0 has the wrong dims: it is f32[2], and the plan needs f32[past + seq], which "
                        "no value of past gives"));
  EXPECT_THAT(error_of([&] { sizes(10, 3, 12); }), HasSubstr("no value of k"));
  EXPECT_EQ(Descriptor::concat({floats({"b*s"}), floats({"b"}), floats({"s + 1"})})
                .sizes_of({floats({0}), floats({0}), floats({4})})
                .at("s"),
            3);
}

TEST(NamedDescriptors, CheckAtLaunchWhatMustBeEqual) {
  Graph graph;
  const auto past = graph.input(floats({"past"}));
  const auto keys = graph.apply(op::concat(), {past, graph.input(floats({1}))});
  graph.output(graph.apply(op::add(), {keys, graph.input(floats({"total"}))}));
  const Descriptor masked = graph.descriptor();
  EXPECT_EQ(masked.sizes_of({floats({4}), floats({1}), floats({5})}).at("total"), 5);
  EXPECT_THAT(error_of([&] {
                masked.sizes_of({floats({4}), floats({1}), floats({1})});
              }),
              HasSubstr("so past + 1 and total must be equal, where past = 4 (from input 0), total "
                        "= 1 (from input 2)"));
  EXPECT_THROW(masked.bind({{"past", 4}, {"total", 1}}), Error);
}

TEST(NamedDescriptors, TheCanonicalFormRequiresTheSame) {
  for (const Op& op : {op::split({.sizes = {"n - 2", -1}}), op::split({.count = 4}),
                       op::reshape({"n - 2", -1}), op::broadcast({"n - 2", 1}), op::tile({"n - 2"})}) {
    const Descriptor given = Descriptor::of(op, {floats({"n"})});
    const Descriptor again = Descriptor::parse(given.json());
    EXPECT_THROW(given.sizes_of({floats({1})}), Error) << given.json();
    EXPECT_THROW(again.sizes_of({floats({1})}), Error) << given.json();
    EXPECT_EQ(again.sizes_of({floats({4})}).at("n"), 4);
  }
  EXPECT_ERROR(Descriptor::of(op::relu(), {floats({"n"})}).with_outputs({floats({8})}),
               "dims are [8], but the op gives [n]");
}

TEST(NamedDescriptors, ASliceOfOneElementBroadcasts) {
  for (const SliceOptions& one :
       {SliceOptions{{"n - 1"}, {"n"}}, SliceOptions{{1}, {2}}, SliceOptions{{-1}, {-2}, {0}, {-1}}}) {
    Graph graph;
    const auto x = graph.input(floats({"n"}));
    graph.output(graph.apply(op::sub(), {x, graph.apply(op::slice(one), {x})}));
    EXPECT_EQ(graph.descriptor().bind({{"n", 5}}).outputs()[0], floats({5}));
    EXPECT_THROW(graph.descriptor().bind({{"n", 0}}), Error);
  }
}

TEST(NamedDescriptors, RefuseWhatCannotWork) {
  const auto complaint = [](const Op& op, const std::vector<DimList>& inputs) {
    return error_of([&] { inferred(op, inputs); });
  };
  EXPECT_THAT(complaint(op::relu(), {{"batch size"}}), HasSubstr("is not a name or a formula"));
  EXPECT_THAT(complaint(op::relu(), {{"n\"); drop"}}), HasSubstr("expected +, -, * or / at character 2"));
  EXPECT_THAT(complaint(op::relu(), {{"seq-len"}}), HasSubstr("may be negative"));
  EXPECT_THAT(complaint(op::relu(), {{"n / 0"}}), HasSubstr("a divisor of 1 or more"));
  EXPECT_THAT(complaint(op::relu(), {{"a + b"}}), HasSubstr(R"(the value of "a" cannot be told)"));
  EXPECT_THAT(complaint(op::relu(), {{std::string(600, '(')}}), HasSubstr("nested over the limit"));
  EXPECT_THAT(complaint(op::broadcast({"m", 1}), {{"n"}}), HasSubstr(R"("m" is in no input's dims)"));
  EXPECT_THAT(complaint(op::add(), {{"n + 1"}, {"n + 2"}}), HasSubstr("do not broadcast"));
  std::vector<DimList> many;
  for (std::size_t i = 0; i <= max_names; ++i) many.push_back({fmt::format("k{}", i)});
  EXPECT_THAT(complaint(op::concat(), many), HasSubstr("over the limit of 32"));
}

TEST(NamedDescriptors, NamesReachNeitherCodeNorKeys) {
  const auto softmax = [](const DimList& dims) { return Descriptor::of(op::softmax(), {floats(dims)}); };
  const Descriptor one = softmax({"kernel", "n0"});
  EXPECT_EQ(anonymous(one).json(), anonymous(softmax({"inf", "größe"})).json());
  EXPECT_EQ(anonymous(softmax({"a + z", "a", "z"})).json(), anonymous(softmax({"a + z", "z", "a"})).json());
  const std::string code = emit::without_comments(generate(one, find_target("generic")).source);
  EXPECT_FALSE(emit::mentions(code, "kernel"));
  EXPECT_THAT(code, HasSubstr("long n0, long n1"));
}

TEST(NamedDescriptors, RandomOnesGenerateAndTheirPlansRoundTrip) {
  const int first = setting("KILN_TEST_SEED", 0);
  int generated = 0;
  const int count = 6 * setting("KILN_TEST_CASES", 50);
  for (int seed = first; seed < first + count; ++seed) {
    Dice dice(seed);
    const Naming naming(seed % 4 == 0   ? random_core_op(dice)
                        : seed % 4 == 1 ? random_op(dice)
                                        : random_graph(dice),
                        dice);
    SCOPED_TRACE(fmt::format("KILN_TEST_SEED={} {}", seed, naming.named_json()));
    if (validate(naming.named_json()).code == ErrorCode::invalid_argument) continue;
    try {
      const Descriptor named = Descriptor::parse(naming.named_json());
      EXPECT_EQ(Descriptor::parse(named.json()).json(), named.json());
      const std::string plan = to_json(generate(named, find_target(dice.pick({"nvidia", "mali", "cpu"})),
                                                dice.between(0, 1) == 0 ? dice.hint() : Schedule{})
                                           .plan);
      EXPECT_EQ(to_json(parse_launch_plan(plan).value()), plan);
      ++generated;
    } catch (const Error& error) {
      ADD_FAILURE() << error.what();
    }
  }
  EXPECT_GT(generated, count * 3 / 4);
}

}  // namespace
}  // namespace kiln::test
