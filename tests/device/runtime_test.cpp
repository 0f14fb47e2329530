#include <atomic>
#include <thread>

#include "runtime/core/runtime_state.h"
#include "runtime/plans/plan_memo.h"
#include "tests/device/harness.h"
#include "tests/support/errors.h"

namespace kiln::test {
namespace {

using enum DType;
using testing::ElementsAre;

class Launching : public testing::Test {
 protected:
  Tensor ids(std::int64_t first, std::int64_t second) {
    return rt.upload<std::int64_t>({i64, {2}}, {first, second});
  }

  Runtime& rt = shared_runtime();
  const Tensor table = rt.upload<float>({f32, {3, 2}}, {1, 2, 3, 4, 5, 6});
  const Tensor rows = rt.empty({f32, {2, 2}});
  const Plan gather = rt.compile(Descriptor::gather(table.type(), {i64, {2}}));
};

TEST_F(Launching, WrongTensorsAreRefusedBeforeAnyLaunch) {
  const Tensor indices = ids(0, 1);
  const std::uint64_t launches = rt.counters().launches;
  EXPECT_ERROR(gather.run({table}, {rows}), "takes 2 inputs, not 1");
  EXPECT_ERROR(gather.run({rt.empty({i32, {3, 2}}), indices}, {rows}), "input 0 has the wrong dtype");
  EXPECT_ERROR(gather.run({table, indices}, {rt.empty({f32, {4}})}), "output 0 has the wrong dims");
  EXPECT_ERROR(gather.run({table, indices}, {rt.empty({f32, {2, 2}, {3, 1}})}), "wrong strides");
  EXPECT_ERROR(gather.run({table, indices}, {Tensor(table.buffer(), rows.type(), 8)}),
               "output 0 overlaps input 0");
  EXPECT_ERROR(gather.run({table, indices}, {Runtime({.use_disk_cache = false}).empty(rows.type())}),
               "another runtime");
  EXPECT_EQ(rt.counters().launches, launches);
}

TEST_F(Launching, AViewMustFitItsBuffer) {
  EXPECT_ERROR(Tensor(rt.allocate(15), rows.type()), "too small");
  EXPECT_ERROR(Tensor(rt.allocate(16), rows.type(), 4), "too small");
  EXPECT_ERROR(Tensor(rt.allocate(16), rows.type(), ~std::size_t{3}), "too small");
  EXPECT_ERROR(Tensor(rt.allocate(64), rows.type(), 2), "multiple of the element size");
  EXPECT_ERROR(rt.upload<float>(rows.type(), {1, 2, 3}), "takes 16 bytes on the host, not 12");
  EXPECT_ERROR(rt.allocate(std::size_t{1} << 60U), "largest buffer");
}

TEST_F(Launching, OutputsMayNotOverlapEachOther) {
  const Plan split = rt.compile(Descriptor::split(rows.type(), {.count = 2}));
  const Buffer arena = rt.allocate(16);
  EXPECT_ERROR(split.run({rows}, {Tensor(arena, {f32, {1, 2}}), Tensor(arena, {f32, {1, 2}}, 4)}),
               "output 1 overlaps output 0");
}

TEST_F(Launching, InterleavedViewsOfOneBufferMayBeReadAndWritten) {
  // Two heads with room for three steps each: step 0 is copied to step 2.
  const Tensor cache = rt.upload<float>({f32, {2, 3, 2}}, {1, 2, 0, 0, 0, 0, 3, 4, 0, 0, 0, 0});
  const TensorType step{f32, {2, 1, 2}, {6, 2, 1}};
  const Plan append = rt.compile(Descriptor::concat({step}, {.axis = 1}).with_outputs({step}));
  append.run({Tensor(cache.buffer(), step)}, {Tensor(cache.buffer(), step, 16)}).wait();
  EXPECT_THAT(rt.download<float>(cache), ElementsAre(1, 2, 0, 0, 1, 2, 3, 4, 0, 0, 3, 4));
}

TEST_F(Launching, WritingAViewLeavesItsGapsAlone) {
  const Tensor whole = rt.upload<float>({f32, {6}}, {9, 9, 9, 9, 9, 9});
  const Tensor transposed(whole.buffer(), {f32, {2, 2}, {1, 3}}, 4);
  const std::array<float, 4> values{1, 2, 3, 4};
  rt.write(transposed, values.data(), sizeof values);
  EXPECT_THAT(rt.download<float>(whole), ElementsAre(9, 1, 3, 9, 2, 4));
  EXPECT_THAT(rt.download<float>(transposed), ElementsAre(1, 2, 3, 4));
}

TEST_F(Launching, EachHandleReportsOnlyItsOwnBadIndex) {
  const Event before = gather.run({table, ids(0, 1)}, {rows});
  const Event bad = gather.run({table, ids(2, -5'000'000'000)}, {rows});
  std::array<float, 4> values{};
  EXPECT_THROW(rt.read(rows, values.data(), sizeof values), IndexError);
  EXPECT_THAT(values, ElementsAre(5, 6, 0, 0));
  const Event after = gather.run({table, ids(1, 1)}, {rows});
  EXPECT_NO_THROW(before.wait());
  EXPECT_NO_THROW(after.wait());
  try {
    bad.wait();
    ADD_FAILURE() << "no error";
  } catch (const IndexError& error) {
    EXPECT_EQ(error.index(), -5'000'000'000);
    EXPECT_EQ(error.bound(), 3);
  }
  EXPECT_ERROR(rt.check(), "index -5000000000");
  EXPECT_NO_THROW(rt.check());
}

TEST_F(Launching, AResultThatIsWrittenAgainForgetsItsBadIndex) {
  const Tensor result = rt.gather(table, ids(0, 7));
  EXPECT_THROW(rt.download<float>(result), IndexError);
  gather.run({table, ids(2, 0)}, {result});
  EXPECT_THAT(rt.download<float>(result), ElementsAre(5, 6, 1, 2));
  EXPECT_THROW(rt.check(), IndexError);
}

TEST_F(Launching, VectorsMustSuitTheDtype) {
  EXPECT_ERROR(rt.upload<int>({f32, {1}}, {1}), "the tensor is f32, and the vector holds 32-bit integers");
  EXPECT_ERROR(rt.download<double>(table), "64-bit floats");
}

TEST_F(Launching, ManyViewsAreCheckedAgainWhenOneMoves) {
  const Tensor whole = rt.empty({u8, {4, 20}});
  const std::vector<TensorType> columns(20, {u8, {4, 1}, {20, 1}});
  const Plan split =
      rt.compile(Descriptor::split(whole.type(), {.axis = 1, .count = 20}).with_outputs(columns));
  const Buffer arena = rt.allocate(80);
  std::vector<Tensor> views(20, whole);
  for (std::size_t i = 0; i < views.size(); ++i) views[i] = Tensor(arena, columns[i], i);
  split.run({whole}, views);
  split.run({whole}, views).wait();
  views[17] = views[3];
  EXPECT_ERROR(split.run({whole}, views), "output 17 overlaps output 3");
}

TEST_F(Launching, TheStickyCheckCoversLaunchesWithoutAHandle) {
  gather.enqueue({table, ids(3, 0)}, {rows});
  EXPECT_NO_THROW(gather.run({table, ids(0, 0)}, {rows}).wait());
  EXPECT_ERROR(rt.finish(), "index 3 is out of range for an axis of extent 3");
}

TEST_F(Launching, BadIndicesAreReportedEvenWhenNothingIsGathered) {
  const Tensor huge = rt.upload<std::uint64_t>({u64, {1}}, {~std::uint64_t{0}});
  EXPECT_ERROR(rt.gather(rt.empty({f32, {3, 0}}), huge).ready().wait(), "index 18446744073709551615");
  EXPECT_THROW(rt.check(), IndexError);
}

TEST_F(Launching, ThousandsOfLiveHandlesKeepTheirFaults) {
  const std::array indices{ids(0, 1), ids(0, 9)};
  std::vector<Event> events(2500);
  for (std::size_t i = 0; i < events.size(); ++i)
    events[i] = gather.run({table, indices[i % 7 == 0 ? 1 : 0]}, {rows});
  for (std::size_t i = 0; i < events.size(); ++i)
    ASSERT_EQ(error_of([&] { events[i].wait(); }) != "(no error)", i % 7 == 0) << i;
  EXPECT_THROW(rt.check(), IndexError);
  EXPECT_NO_THROW(rt.check());
}

TEST_F(Launching, AWorkspaceIsCheckedAndUsed) {
  std::vector<float> values(1 << 17, 1);
  values[70'000] = 9;
  const Tensor data = rt.upload({f32, {std::ssize(values)}}, values);
  const Tensor result = rt.empty({f32, {}});
  const Plan plan = rt.compile(Descriptor::reduce_max(data.type()));
  ASSERT_EQ(plan.workspace_bytes(), 64);
  const Tensor small = rt.empty({u8, {63}});
  EXPECT_ERROR(plan.run({data}, {result}, {.workspace = &small}), "workspace is too small");
  EXPECT_ERROR(plan.run({data}, {result}, {.workspace = &data}), "the workspace overlaps input 0");
  const Tensor workspace = rt.upload({f32, {16}}, std::vector<float>(16));
  plan.run({data}, {result}, {.workspace = &workspace}).wait();
  EXPECT_THAT(rt.download<float>(result), ElementsAre(9));
  EXPECT_THAT(rt.download<float>(workspace), testing::Contains(9));
}

TEST(Lifetime, PlansAndEventsOutliveTheirRuntime) {
  std::optional<Runtime> rt(RuntimeOptions{.use_disk_cache = false});
  std::optional<Plan> plan = rt->compile(Descriptor::gather({f32, {1}}, {i32, {}}));
  const std::vector inputs{rt->upload<float>({f32, {1}}, {1}), rt->upload<int>({i32, {}}, {4})};
  const Tensor output = rt->empty({f32, {}});
  rt.reset();
  const Event event = plan->run(inputs, {output});
  plan.reset();
  EXPECT_ERROR(event.wait(), "index 4");
}

TEST(Threads, ShareOneCompileAndGetTheirOwnResults) {
  Runtime rt({.use_disk_cache = false});
  const Tensor table = rt.upload<int>({i32, {8}}, {0, 10, 20, 30, 40, 50, 60, 70});
  std::atomic<int> right = 0;
  std::vector<std::thread> threads(8);
  for (int id = 0; id < 8; ++id) {
    threads[id] = std::thread([&, id] {
      const Tensor index = rt.upload<int>({i32, {}}, {id});
      for (int round = 0; round < 100; ++round)
        right += rt.download<int>(rt.gather(table, index))[0] == 10 * id ? 1 : 0;
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(right, 800);
  EXPECT_EQ(rt.counters().compiled, 1);
  EXPECT_EQ(rt.counters().memory_hits, 799);
}

TEST(MemoryTier, ForgetsTheOldest) {
  detail::PlanMemo memo(2);
  const auto is_hit = [&](std::string_view key) { return !memo.claim(key).promise; };
  EXPECT_THAT((std::vector{is_hit("a"), is_hit("b"), is_hit("a"), is_hit("c"), is_hit("a"), is_hit("b")}),
              ElementsAre(false, false, true, false, true, false));
  memo.forget("b");
  EXPECT_FALSE(memo.holds("b"));
  EXPECT_TRUE(memo.holds("a"));
}

TEST(Devices, AChoiceIsFoundOrIsAnError) {
  const DeviceInfo& device = shared_runtime().device();
  EXPECT_EQ(Runtime({.device = device.id}).device().name, device.name);
  EXPECT_EQ(Runtime({.device = "OpenCL:" + device.name.substr(1)}).device().name, device.name);
  EXPECT_EQ(Runtime({}).device().id, Runtime().device().id);
  EXPECT_ERROR(Runtime({.device = "opencl:99"}), "no device matches");
  EXPECT_ERROR(Runtime({.device = "opencl:no such thing"}), device.name);
  EXPECT_ERROR(Runtime({.device = "cuda"}), "unknown device");
}

}  // namespace
}  // namespace kiln::test
