#include <thread>

#include "tests/device/harness.h"
#include "tests/support/errors.h"

namespace kiln::test {
namespace {

/// Each run adds a row of the table to `sum`, and then takes its largest element.
class Replaying : public testing::Test {
 protected:
  ReplayStep step(const Op& op, const std::vector<Tensor>& inputs, const Tensor& output) {
    std::vector<TensorType> types(inputs.size());
    std::ranges::transform(inputs, types.begin(), &Tensor::type);
    return {rt.compile(Descriptor::of(op, types)), inputs, {output}};
  }

  void choose(int number) { rt.write(index, &number, sizeof number); }
  int largest() { return rt.download<int>(maximum)[0]; }

  Runtime& rt = shared_runtime();
  const Tensor table = rt.upload<int>({DType::i32, {2, 2}}, {1, 2, 30, 10});
  const Tensor index = rt.upload<int>({DType::i32, {}}, {0});
  const Tensor row = rt.gather(table, index);
  const Tensor sum = rt.upload<int>(row.type(), {0, 0});
  const Tensor maximum = rt.upload<int>({DType::i32, {}}, {-1});
  const std::vector<ReplayStep> steps{step(op::gather(), {table, index}, row),
                                      step(op::add(), {sum, row}, sum),
                                      step(op::reduce_max(), {sum}, maximum)};
};

TEST_F(Replaying, RunsItsStepsInOrderOnWhatTheTensorsHoldNow) {
  const Replay replay(rt, steps);
  EXPECT_EQ(largest(), -1);
  const std::uint64_t before = rt.counters().launches;
  replay.run().wait();
  EXPECT_EQ(largest(), 2);
  EXPECT_EQ(replay.launch_count(), 3);
  EXPECT_EQ(rt.counters().launches - before, 3);
  steps[1].plan.run({row, row}, {row});
  choose(1);
  replay.enqueue();
  EXPECT_EQ(largest(), 31);
}

TEST_F(Replaying, ABadIndexBelongsToItsOwnRun) {
  for (const bool buffers : {false, true}) {
    const Replay replay(rt, steps, {.use_command_buffers = buffers});
    choose(0);
    const Event before = replay.run();
    choose(7);
    const Event bad = replay.run();
    EXPECT_ERROR(rt.finish(), "index 7");
    choose(8);
    replay.enqueue();
    choose(0);
    EXPECT_ERROR(replay.run({bad}).wait(), "out of range") << "the sum still holds a bad row";
    EXPECT_NO_THROW(rt.download<int>(row));
    rt.mark_written(sum);
    EXPECT_NO_THROW(replay.run().wait());
    EXPECT_NO_THROW(before.wait());
    EXPECT_ERROR(bad.wait(), "index 7");
    EXPECT_ERROR(rt.finish(), "index 8");
  }
  EXPECT_EQ(largest(), 12);
}

TEST_F(Replaying, OverwritingAResultDropsItsFault) {
  choose(7);
  const Tensor spoilt = rt.gather(table, index);
  const Replay replay(rt, {{steps[0].plan, {table, index}, {spoilt}}});
  EXPECT_ERROR(rt.download<int>(spoilt), "index 7");
  EXPECT_ERROR(rt.finish(), "index 7");
  choose(1);
  replay.enqueue();
  EXPECT_EQ(rt.download<int>(spoilt), (std::vector{30, 10}));
}

TEST_F(Replaying, RefusesABadStepWhenItIsRecorded) {
  EXPECT_ERROR(Replay(rt, {steps[0], {steps[2].plan, {table}, {maximum}}}),
               "step 2: reduce_max: input 0 has the wrong dims");
  EXPECT_ERROR(Replay(Runtime({.device = "cpu"}), steps), "step 1: its plan belongs to another runtime");
}

TEST_F(Replaying, ThreadsTakeTurnsAndStepsShareAWorkspace) {
  const Tensor ones = rt.upload({DType::i32, {1 << 18}}, std::vector<int>(1 << 18, 1));
  const ReplayStep count = step(op::reduce_sum(), {ones}, maximum);
  ASSERT_GT(count.plan.workspace_bytes(), 0);
  const Replay replay(rt, {steps[1], count});
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) thread = std::jthread([&] { replay.run({replay.run()}).wait(); });
  threads.clear();
  EXPECT_EQ(rt.download<int>(sum), (std::vector{8, 16}));
  EXPECT_EQ(largest(), 1 << 18);
}

}  // namespace
}  // namespace kiln::test
