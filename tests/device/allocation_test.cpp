#include <cstdlib>

#include "tests/device/harness.h"

namespace {
thread_local std::size_t allocations = 0;
}

void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes + 1)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept {
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}

namespace kiln::test {
namespace {

TEST(Allocation, RunningAPlanOrAReplayMakesNone) {
  Runtime& rt = shared_runtime();
  // One op small enough for the calling thread, and one large enough for a pool.
  for (const std::int64_t width : {8, 100'000}) {
    const Tensor table = rt.upload({DType::f32, {3, width}}, std::vector<float>(3 * width));
    const Tensor indices = rt.upload<int>({DType::i32, {2}}, {2, 0});
    const Tensor rows = rt.empty({DType::f32, {2, width}});
    const Plan plan = rt.compile(Descriptor::gather(table.type(), indices.type()));
    plan.run({table, indices}, {rows}).wait();
    const Replay replay(rt, {{plan, {table, indices}, {rows}}});
    const Plan named =
        rt.compile(Descriptor::gather(TensorType::named(DType::f32, {"rows", "width"}), indices.type()));
    named.run({table, indices}, {rows}).wait();
    // This follows a launch that checks indices, and may have a workspace.
    const Tensor total = rt.empty({DType::f32, {}});
    const Plan add_up = rt.compile(Descriptor::of(op::reduce_sum(), {rows.type()}));
    add_up.run({rows}, {total}).wait();
    const std::size_t before = allocations;
    named.enqueue({table, indices}, {rows});
    const Event first = plan.run({table, indices}, {rows});
    plan.enqueue({table, indices}, {rows}, {.after = {first}});
    replay.enqueue({replay.run({first})});
    add_up.run({rows}, {total});
    EXPECT_EQ(allocations, before);
    [[maybe_unused]] const std::string counted(100, 'x');
    EXPECT_GT(allocations, before) << "the counter must see allocations";
    rt.finish();
  }
}

}  // namespace
}  // namespace kiln::test
