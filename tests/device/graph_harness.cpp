#include "tests/device/graph_harness.h"

namespace kiln::test {
namespace {

testing::AssertionResult matches_whole(const RandomCase& drawn, const Compile& compile, Dice& dice) {
  try {
    const Plan plan = compile(Descriptor::parse(drawn.json));
    for (const bool misaligned : {false, true}) {
      testing::AssertionResult result = matches_reference(plan, drawn.inputs, drawn.json, dice, misaligned);
      if (!result) return result << (misaligned ? ", at misaligned offsets" : "") << "\nin " << drawn.json;
    }
    return testing::AssertionSuccess();
  } catch (const Error& error) {
    return testing::AssertionFailure() << error.what() << "\nin " << drawn.json;
  }
}

}  // namespace

void for_each_seed(int stream, const std::function<void(Dice&)>& test) {
  const int first = setting("KILN_TEST_SEED", 0);
  const int count = setting("KILN_TEST_GRAPHS", 6) * (shared_runtime().device().id == "cpu" ? 30 : 1);
  for (int seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE("KILN_TEST_SEED=" + std::to_string(seed));
    Dice dice(16 * static_cast<std::uint64_t>(seed) + stream);
    EXPECT_NO_THROW(test(dice));
  }
}

testing::AssertionResult case_matches(const RandomCase& drawn, const Compile& compile, Dice& dice) {
  testing::AssertionResult whole = matches_whole(drawn, compile, dice);
  if (whole) return whole;
  for (const RandomCase& part : beginnings(drawn)) {
    if (testing::AssertionResult result = matches_whole(part, compile, dice); !result) return result;
  }
  return whole;
}

}  // namespace kiln::test
