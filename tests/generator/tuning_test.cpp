#include <set>

#include <gmock/gmock.h>

#include "generator/candidates.h"
#include "runtime/tuning/verdict.h"

namespace kiln::test {
namespace {

TEST(Candidates, AreAllDifferentAndCoverEachPart) {
  const Descriptor two_parts = Descriptor::parse(R"({"type": "graph",
      "inputs": [{"name": "x", "dtype": "f32", "dims": [512, 768]}, {"name": "y", "dtype": "u8", "dims": [900, 40]}],
      "nodes": [{"type": "softmax", "axis": 1, "in": ["x"], "out": ["a"]},
                {"type": "reduce_max", "axis": 0, "in": ["y"], "out": ["b"]}],
      "outputs": ["a", "b"]})");
  for (const char* name : {"nvidia", "cpu"}) {
    const Target& target = find_target(name);
    Candidates candidates(two_parts, target);
    std::set<std::string> sources{generate(two_parts, target).source};
    std::array<int, 2> changes{};
    for (const Hints& hints : candidates.take_around({}, 100)) {
      const std::string source = generate(two_parts, target, {}, hints).source;
      EXPECT_TRUE(sources.insert(source).second) << to_string(hints);
      EXPECT_EQ(generate(two_parts, target, {}, parse_schedules(to_string(hints))).source, source);
      EXPECT_FALSE(candidates.take(candidates.spelled_out(hints))) << "it is the same kernel";
      ++changes.at(hints.at(0) == Schedule{} ? 1 : 0);
    }
    EXPECT_THAT(changes, testing::Each(testing::Ge(2))) << name;
    EXPECT_THAT(candidates.take_around({}, 100), testing::IsEmpty());
  }
}

TEST(Candidates, OfWindowsChangeTheBlockAndTheStaging) {
  const Descriptor pool = Descriptor::parse(
      R"({"type": "max_pool", "window": [3, 3], "before": [1, 1], "after": [1, 1], "dtype": "f32", "dims": [64, 256, 16, 16]})");
  const Target& target = find_target("nvidia");
  Candidates candidates(pool, target);
  std::vector<std::string> schedules;
  for (const Hints& hints : candidates.take_around({}, 100))
    schedules.push_back(generate(pool, target, {}, hints).plan.launches.at(0).schedule);
  for (const char* change :
       {"window,vector=2", "window,vector=4,group=128,items=4", "window,.*stage=2", "skeleton=reduce"})
    EXPECT_THAT(schedules, testing::Contains(testing::ContainsRegex(change)));
}

TEST(Candidates, ChangeEqualRegionsTogetherAndLeaveSettledOnes) {
  const Descriptor two_layers = Descriptor::parse(R"({"type": "graph",
      "inputs": [{"name": "x", "dtype": "f32", "dims": [64, 256]}],
      "nodes": [{"type": "softmax", "axis": 0, "in": ["x"], "out": ["a"]},
                {"type": "softmax", "axis": 1, "in": ["a"], "out": ["b"]},
                {"type": "softmax", "axis": 0, "in": ["b"], "out": ["c"]},
                {"type": "softmax", "axis": 1, "in": ["c"], "out": ["d"]}],
      "outputs": ["d"]})");
  const Target& target = find_target("nvidia");
  Candidates candidates(two_layers, target);
  const std::vector<Hints> first = candidates.take_around({}, 4);
  ASSERT_EQ(first.size(), 4);
  for (const Hints& hints : first)
    EXPECT_EQ(generate(two_layers, target, {}, hints).kernels.size(), 2) << to_string(hints);
  candidates.settle(2);
  const std::vector<Hints> rest = candidates.take_around({}, 100);
  ASSERT_FALSE(rest.empty());
  for (const Hints& hints : rest) EXPECT_EQ(hints.at(0), Schedule{}) << to_string(hints);
}

TEST(Verdict, AWinnerMustWinMostRoundsAndByEnough) {
  const std::vector<double> standard(tuning::confirming_rounds, 100);
  const auto verdict = [&](int wins, double time) {
    std::vector<double> times(standard.size(), 101);
    std::fill_n(times.begin(), wins, time);
    return tuning::is_faster_beyond_noise(times, standard);
  };
  EXPECT_TRUE(verdict(16, 98));
  EXPECT_FALSE(verdict(15, 50));
  EXPECT_FALSE(verdict(21, 99.5));
}

TEST(Schedules, ThoseThatFormatOneStoredStillParse) {
  const std::string stored =
      "skeleton=broadcast,vector=4,group=128,items=21,stream=2;skeleton=row_reduce,vector=8,lanes=32,split=4;"
      "skeleton=serial_map,group=1;skeleton=general_reduce,stage=2;skeleton=tile,stage=4";
  EXPECT_EQ(to_string(parse_schedules(stored)),
            "skeleton=map,vector=4,group=128,items=21,stage=2,stream=2;skeleton=reduce,vector=8,lanes=32;"
            "skeleton=map,group=1;skeleton=reduce,stage=2;skeleton=tile,stage=4");
}

}  // namespace
}  // namespace kiln::test
