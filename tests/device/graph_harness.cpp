#include "tests/device/graph_harness.h"

#include "tests/support/naming.h"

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

bool suits(const Descriptor& named, const Sizes& sizes) {
  try {
    // An output's strides may not leave room for it.
    named.bind(sizes);
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Returns how many sizes the op took.
int expect_named_to_match(const Naming& naming, const std::function<Plan(const Descriptor&, Dice&)>& compile,
                          Dice& dice) {
  SCOPED_TRACE(naming.named_json());
  const Descriptor named = Descriptor::parse(naming.named_json());
  const Plan plan = compile(named, dice);
  int runs = 0;
  for (int turn = 0; turn < 8; ++turn) {
    const Sizes sizes = turn == 0 ? naming.own_sizes() : naming.other_sizes(dice);
    const RandomCase baked = naming.at(sizes);
    // A reshape's -1 is ambiguous beside a 0, but not beside a name that comes to 0.
    if (!suits(named, sizes) ||
        validate(baked.json).message.find("does not fit the 0 elements") != std::string::npos)
      continue;
    EXPECT_TRUE(matches_reference(plan, baked.inputs, baked.json, dice, turn % 2 == 1))
        << "\nat " << baked.json;
    ++runs;
  }
  return runs;
}

}  // namespace

void for_each_named_seed(int stream, const std::function<RandomCase(Dice&)>& draw,
                         const std::function<Plan(const Descriptor&, Dice&)>& compile) {
  int cases = 0;
  int runs = 0;
  for_each_seed(stream, [&](Dice& dice) {
    while (true) {
      const Naming naming(draw(dice), dice);
      // A few ops need a number where this has put a name.
      if (naming.own_sizes().empty() || validate(naming.named_json()).code == ErrorCode::invalid_argument)
        continue;
      runs += expect_named_to_match(naming, compile, dice);
      ++cases;
      return;
    }
  });
  // One seed alone, as when a failure is run again, may rightly take a single size.
  EXPECT_GE(runs, 2 * cases - 1) << "named forms refuse too many sizes";
}

void for_each_seed(int stream, const std::function<void(Dice&)>& test) {
  const int first = setting("KILN_TEST_SEED", 0);
  const int count = setting("KILN_TEST_GRAPHS", 6) * (shared_runtime().device().id == "cpu" ? 30 : 1);
  for (int seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE("KILN_TEST_SEED=" + std::to_string(seed));
    Dice dice(32 * static_cast<std::uint64_t>(seed) + stream);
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
