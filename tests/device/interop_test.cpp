// Kiln inside an application that has its own OpenCL objects.
#include <array>
#include <numeric>
#include <optional>
#include <string_view>

// As an application would, it links OpenCL and has a CLHPP of its own beside Kiln's.
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include "runtime/core/runtime_state.h"
#include "tests/device/harness.h"
#include "tests/support/errors.h"

namespace kiln::test {
namespace {

using enum DType;
using testing::ElementsAre;

class Interop : public testing::Test {
 protected:
  cl::Buffer buffer_of(std::vector<float> values, cl_mem_flags access = CL_MEM_READ_WRITE) {
    return {context, access | CL_MEM_COPY_HOST_PTR, values.size() * sizeof(float), values.data()};
  }

  const cl::Device device =
      cl::CommandQueue(shared_runtime().native_queue(), true).getInfo<CL_QUEUE_DEVICE>();
  const cl::Context context{device};
  const cl::CommandQueue queue{context, device};
  Runtime rt{queue(), {.use_disk_cache = false}};
  const TensorType square{f32, {2, 2}};
  const TensorType pair{f32, {2}};
  const Plan row_maxima = rt.compile(Descriptor::reduce_max(square, {.axis = 1}));
};

TEST_F(Interop, WorksInPlaceOnTheCallersBuffersAndQueue) {
  const cl::Buffer input = buffer_of({1, 4, 3, 2}, CL_MEM_READ_ONLY);
  const cl::Buffer output = buffer_of({9, 9, 9}, CL_MEM_WRITE_ONLY);
  EXPECT_EQ(rt.native_queue(), queue());
  EXPECT_EQ(rt.wrap(input()).native(), input());
  row_maxima.enqueue({Tensor(rt.wrap(input()), square)}, {Tensor(rt.wrap(output()), pair, 4)});
  std::array<float, 3> result{};
  ASSERT_EQ(queue.enqueueReadBuffer(output, CL_TRUE, 0, sizeof result, result.data()), CL_SUCCESS);
  EXPECT_THAT(result, ElementsAre(9, 4, 3));
}

TEST_F(Interop, RefusesAWriteOnlyOutputThatAGraphMayReadBack) {
  Graph graph;
  const Graph::Value negated = graph.apply(op::neg(), {graph.input(pair)});
  graph.output(negated);
  graph.output(graph.apply(op::abs(), {negated}));
  const Tensor write_only(rt.wrap(buffer_of({0, 0}, CL_MEM_WRITE_ONLY)()), pair);
  EXPECT_ERROR(rt.compile(graph.descriptor()).run({rt.empty(pair)}, {write_only, rt.empty(pair)}),
               "output 0 is in a write-only buffer");
}

TEST_F(Interop, RefusesWhatItCannotUse) {
  const Tensor input = rt.empty(square);
  EXPECT_ERROR(row_maxima.run({input}, {Tensor(rt.wrap(buffer_of({0, 0}, CL_MEM_READ_ONLY)()), pair)}),
               "read-only");
  EXPECT_ERROR(row_maxima.run({input}, {rt.empty(pair)}, {.queue = shared_runtime().native_queue()}),
               "another context");
  EXPECT_ERROR(shared_runtime().wrap(input.buffer().native()), "another context");
  EXPECT_ERROR(Runtime(cl_command_queue{}), "null queue");
}

TEST_F(Interop, SeesAnOverlapThroughASubBuffer) {
  cl::Buffer arena = buffer_of(std::vector<float>(2048));
  const cl_buffer_region region{4096, 16};
  const cl::Buffer part = arena.createSubBuffer(CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &region);
  const Tensor input(rt.wrap(part()), square);
  EXPECT_ERROR(row_maxima.run({input}, {Tensor(rt.wrap(arena()), pair, 4108)}), "overlaps");
  EXPECT_NO_THROW(row_maxima.run({input}, {Tensor(rt.wrap(arena()), pair, 4112)}).wait());
}

TEST_F(Interop, WrapsHostMemoryAtAnyElement) {
  std::vector<float> memory(200);
  std::iota(memory.begin(), memory.end(), 0);
  const TensorType line{f32, {64}};
  const Plan copy = detail::compile_tuned(rt, Descriptor::concat({line}), {{}, find_target("generic")});
  const Tensor input(rt.wrap(&memory[1], 256), line);
  EXPECT_ERROR(copy.run({input}, {Tensor(rt.wrap(&memory[64], 256), line)}), "overlaps");
  const Tensor output(rt.wrap(&memory[103], 256), line);
  copy.run({input}, {output}).wait();
  rt.read(output, &memory[103], 256);
  EXPECT_THAT((std::array{memory[102], memory[103], memory[166], memory[167]}), ElementsAre(102, 1, 64, 167));
}

TEST_F(Interop, ALaunchWaitsForItsListWithoutBlockingTheCaller) {
  const Tensor input = rt.upload<float>(square, {1, 4, 3, 2});
  const Tensor output = rt.empty(pair);
  cl::UserEvent gate(context);
  const cl::CommandQueue other(context, device);
  const Event done = row_maxima.run({input}, {output}, {.queue = other(), .after = {rt.wrap(gate())}});
  EXPECT_FALSE(done.done());
  EXPECT_EQ(cl::Event(done.native(), true).getInfo<CL_EVENT_COMMAND_QUEUE>()(), other());
  gate.setStatus(CL_COMPLETE);
  done.wait();
  EXPECT_TRUE(done.done());
  EXPECT_THAT(rt.download<float>(output), ElementsAre(4, 3));
}

TEST_F(Interop, ALateLaunchWithoutAHandleStillReportsItsBadIndex) {
  const Tensor data = rt.upload<float>(pair, {1, 2});
  const Plan gather = rt.compile(Descriptor::gather(pair, {i32, {}}));
  const Tensor result = rt.empty({f32, {}});
  cl::UserEvent gate(context);
  const cl::CommandQueue other(context, device);
  const RunOptions gated{.queue = other(), .after = {rt.wrap(gate())}};
  gather.enqueue({data, rt.upload<int>({i32, {}}, {7})}, {rt.empty({f32, {}})}, gated);
  const Tensor nine = rt.upload<int>({i32, {}}, {9});
  // Enough launches for the first one's record to come around again.
  for (int i = 0; i < 1100; ++i) gather.enqueue({data, nine}, {result});
  EXPECT_ERROR(rt.finish(), "index 9");
  gate.setStatus(CL_COMPLETE);
  other.finish();
  EXPECT_ERROR(rt.check(), "index 7");
}

TEST_F(Interop, AWorkspaceDoesNotWaitForUnrelatedWork) {
  const TensorType line{f32, {1 << 17}};
  const Plan plan = rt.compile(Descriptor::reduce_max(line));
  ASSERT_GT(plan.workspace_bytes(), 0);
  const Tensor input = rt.upload(line, std::vector<float>(line.dims[0], 4));
  const Tensor output = rt.empty({f32, {}});
  const cl::CommandQueue first(context, device);
  plan.run({input}, {output}, {.queue = first()}).wait();
  cl::UserEvent gate(context);
  row_maxima.enqueue({rt.empty(square)}, {rt.empty(pair)}, {.queue = first(), .after = {rt.wrap(gate())}});
  const cl::CommandQueue second(context, device);
  plan.run({input}, {output}, {.queue = second()}).wait();
  EXPECT_THAT(rt.download<float>(output), ElementsAre(4));
  gate.setStatus(CL_COMPLETE);
  first.finish();
}

TEST_F(Interop, QueuesTakeTurnsWithAPlansOwnWorkspace) {
  const TensorType line{f32, {1 << 17}};
  const Plan plan = rt.compile(Descriptor::reduce_max(line));
  ASSERT_GT(plan.workspace_bytes(), 0);
  const std::array queues{queue, cl::CommandQueue(context, device),
                          cl::CommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)};
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  for (int i = 0; i < 24; ++i) {
    inputs.push_back(rt.upload(line, std::vector<float>(line.dims[0], static_cast<float>(i))));
    outputs.push_back(rt.empty({f32, {}}));
  }
  std::vector<Event> events(inputs.size());
  for (std::size_t i = 0; i < events.size(); ++i)
    events[i] = plan.run({inputs[i]}, {outputs[i]}, {.queue = queues[i / 2 % 3]()});
  for (std::size_t i = 0; i < events.size(); ++i) {
    events[i].wait();
    EXPECT_THAT(rt.download<float>(outputs[i]), ElementsAre(i));
  }
}

TEST_F(Interop, AReplayWaitsForItsListAndItsLastRunOnAnyQueue) {
  const Plan doubled = rt.compile(Descriptor::of(op::add(), {square, square}));
  const cl::CommandQueue loose(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  for (const cl::CommandQueue& chosen : {cl::CommandQueue(context, device), loose}) {
    const Tensor values = rt.upload<float>(square, {1, 4, 3, 2});
    const Tensor maxima = rt.empty(pair);
    const Replay replay(rt, {{doubled, {values, values}, {values}}, {row_maxima, {values}, {maxima}}},
                        {.queue = chosen(), .use_command_buffers = true});
    const bool is_pocl = rt.device().platform == "Portable Computing Language";
    EXPECT_TRUE(!is_pocl || replay.uses_command_buffers() == (chosen() != loose()));
    cl::UserEvent gate(context);
    replay.enqueue({rt.wrap(gate())});
    const Event done = replay.run();
    const Event idle = Replay(rt, {}, {.queue = chosen()}).run({done});
    std::array<float, 4> so_far{};
    queue.enqueueReadBuffer(cl::Buffer(values.buffer().native(), true), CL_TRUE, 0, sizeof so_far,
                            so_far.data());
    EXPECT_THAT(so_far, ElementsAre(1, 4, 3, 2));
    EXPECT_FALSE(idle.done());
    gate.setStatus(CL_COMPLETE);
    idle.wait();
    EXPECT_THAT(rt.download<float>(maxima), ElementsAre(16, 12));
  }
  EXPECT_ERROR(Replay(rt, {}, {.queue = shared_runtime().native_queue()}), "another context");
}

TEST_F(Interop, OpsKeepTheirOrderOnAnOutOfOrderQueue) {
  const cl::CommandQueue loose(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  Runtime adopted(loose(), {.use_disk_cache = false});
  std::vector<float> values(1 << 20, 1);
  values.back() = 5;
  const Tensor data = adopted.upload({f32, {std::ssize(values)}}, values);
  for (int round = 0; round < 5; ++round) {
    EXPECT_THAT(adopted.download<float>(adopted.reduce_max(adopted.concat({data, data}))), ElementsAre(5));
  }
}

TEST(SharedMemory, LendsEachPageToOneTensorAtATime) {
  constexpr std::size_t page = 4096;
  alignas(page) static std::array<char, 3 * page> memory{};
  detail::SharedMemory* shared = state_of(shared_runtime()).backend->shared_memory();
  if (shared == nullptr) GTEST_SKIP() << "the device has memory of its own";
  const auto borrow = [&](std::size_t begin, std::size_t bytes) {
    return shared->borrow({u8, {static_cast<std::int64_t>(bytes)}}, std::string_view(&memory[begin], bytes));
  };
  std::optional<Tensor> first = borrow(0, page + 16);
  if (!first) GTEST_SKIP() << "the driver reads no host memory in place";

  EXPECT_FALSE(borrow(0, page + 16));
  EXPECT_FALSE(borrow(page + 16, 16)) << "its bytes lie apart, but on the same page";
  EXPECT_TRUE(borrow(2 * page, page));
  first.reset();
  EXPECT_TRUE(borrow(page + 16, 16));
}

}  // namespace
}  // namespace kiln::test
