// Launches and transfers that share bytes keep their order across queues, and no others wait.
#include <thread>

#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include "tests/device/harness.h"
#include "tests/support/errors.h"

namespace kiln::test {
namespace {

class QueueOrder : public testing::Test {
 protected:
  ~QueueOrder() override {
    if (opener.joinable()) opener.join();
    if (gate.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() > CL_COMPLETE) gate.setStatus(CL_COMPLETE);
    other.finish();
    home.finish();
  }

  void hold_up(const cl::CommandQueue& queue) {
    const std::vector<cl::Event> events{gate};
    queue.enqueueBarrierWithWaitList(&events);
  }
  /// Late enough for a command that does not wait to get ahead.
  void open_soon() {
    opener = std::thread([this] {
      std::this_thread::sleep_for(std::chrono::milliseconds(30));
      gate.setStatus(CL_COMPLETE);
    });
  }
  void fill(const Tensor& tensor, int value) {
    const std::array values{value, value};
    rt.write(tensor, values.data(), sizeof values);
  }
  int first_of(const Tensor& tensor) { return rt.download<int>(tensor)[0]; }

  Runtime& rt = shared_runtime();
  const cl::CommandQueue home{rt.native_queue(), true};
  const cl::Context context = home.getInfo<CL_QUEUE_CONTEXT>();
  const cl::CommandQueue other{context, home.getInfo<CL_QUEUE_DEVICE>()};
  cl::UserEvent gate{context};
  std::thread opener;
  const TensorType pair{DType::i32, {2}};
  const Plan negate = rt.compile(Descriptor::of(op::neg(), {pair}));
  const Tensor x = rt.upload<int>(pair, {5, 5});
  const Tensor y = rt.upload<int>(pair, {0, 0});
  const Tensor z = rt.upload<int>(pair, {0, 0});
};

TEST_F(QueueOrder, AReadThroughAnyHandleWaitsForTheWriter) {
  const Tensor alias(rt.wrap(y.buffer().native()), {DType::i32, {1}}, sizeof(int));
  hold_up(other);
  negate.enqueue({x}, {y}, {.queue = other()});
  open_soon();
  EXPECT_EQ(first_of(alias), -5);
}

TEST_F(QueueOrder, AWriteWaitsForTheWriter) {
  hold_up(other);
  const Event done = negate.run({x}, {y}, {.queue = other()});
  open_soon();
  fill(y, 9);
  done.wait();
  EXPECT_EQ(first_of(y), 9);
}

TEST_F(QueueOrder, AWriteWaitsForTheReader) {
  hold_up(other);
  Replay(rt, {{negate, {x}, {y}}}, {.queue = other(), .use_command_buffers = false}).enqueue();
  open_soon();
  fill(x, 9);
  EXPECT_EQ(first_of(y), -5);
}

TEST_F(QueueOrder, LaunchesFollowEachOtherWithoutBlockingTheCaller) {
  const cl::CommandQueue loose(context, home.getInfo<CL_QUEUE_DEVICE>(),
                               CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  hold_up(home);
  negate.enqueue({x}, {y});
  negate.enqueue({y}, {z}, {.queue = other()});
  negate.enqueue({z}, {x}, {.queue = loose()});
  negate.enqueue({x}, {x}, {.queue = loose()});
  const Event uses = rt.pending_uses(z);
  EXPECT_FALSE(uses.done());
  open_soon();
  uses.wait();
  EXPECT_THAT((std::array{first_of(x), first_of(y), first_of(z)}), testing::ElementsAre(5, -5, 5));
}

TEST_F(QueueOrder, ReadersAndOtherRangesDoNotWait) {
  const Tensor arena = rt.upload<int>({DType::i32, {6}}, {0, 0, 7, 7, 0, 0});
  const auto third = [&](int i) { return Tensor(arena.buffer(), pair, i * 2 * sizeof(int)); };
  hold_up(other);
  for (const int i : {0, 2}) negate.enqueue({x}, {third(i)}, {.queue = other()});
  EXPECT_EQ(first_of(third(1)), 7);
  negate.run({x}, {third(1)}).wait();
  EXPECT_TRUE(rt.pending_writes(x).done());
  EXPECT_FALSE(rt.pending_writes(arena).done());
}

TEST_F(QueueOrder, TheCallersOwnWriteIsAwaited) {
  hold_up(other);
  cl::Event copied;
  other.enqueueCopyBuffer(cl::Buffer(x.buffer().native(), true), cl::Buffer(y.buffer().native(), true), 0, 0,
                          2 * sizeof(int), nullptr, &copied);
  rt.mark_written(y, rt.wrap(copied()));
  negate.enqueue({y}, {z});
  open_soon();
  EXPECT_EQ(first_of(z), -5);
}

TEST_F(QueueOrder, ABadIndexCrossesQueuesAndRuntimes) {
  Runtime second(other(), {.use_disk_cache = false});
  const Plan gather = rt.compile(Descriptor::gather(pair, pair));
  hold_up(other);
  gather.enqueue({y, x}, {z}, {.queue = other()});
  negate.enqueue({z}, {y});
  open_soon();
  EXPECT_ERROR(second.download<int>(Tensor(second.wrap(y.buffer().native()), pair)), "index 5");
  EXPECT_THROW(rt.check(), IndexError);
}

}  // namespace
}  // namespace kiln::test
