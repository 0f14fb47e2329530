// A region with bounds is cut into an inside and margins. Run one after the other, thin margins would bring
// every line of a large output back from memory, so they run together, a slab of the outermost loop at a
// time.
#include <array>
#include <utility>

#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "generator/ir/bounds.h"
#include "runtime/cpu/output.h"

namespace kiln::cpu {
namespace {

/// One buffer's part in each slab, in bytes.
struct SlabSide {
  int buffer;
  std::int64_t start;
  std::int64_t stride;
};

/// Its jobs know the source as buffer 0 and the target as buffer 1.
class SlabJob final : public Job {
 public:
  SlabJob(const Machine& machine, Jobs jobs, std::int64_t slabs, SlabSide source, SlabSide target,
          bool is_dense)
      : machine_(machine), jobs_(std::move(jobs)), source_(source), target_(target), is_dense_(is_dense) {
    tasks = slabs;
    for (const std::unique_ptr<Job>& job : jobs_) scratch_bytes = std::max(scratch_bytes, job->scratch_bytes);
  }

  void run(std::int64_t task, Call& call) const override {
    const auto slab_of = [&](const SlabSide& side) {
      return call.buffer(side.buffer) + side.start + task * side.stride;
    };
    Output output(machine_, is_dense_, slab_of(target_), target_.stride, slab_of(source_) + source_.stride);
    const std::array moved{slab_of(source_), output.data()};
    Call within{.scratch = call.scratch, .addresses = moved.data()};
    for (const std::unique_ptr<Job>& job : jobs_) {
      for (std::int64_t part = 0; part < job->tasks; ++part) job->run(part, within);
    }
  }

 private:
  Machine machine_;
  Jobs jobs_;
  SlabSide source_;
  SlabSide target_;
  bool is_dense_;
};

}  // namespace

std::unique_ptr<Job> slab_job(const ir::Region& region, const Machine& machine) {
  constexpr std::int64_t most_slab_bytes = 256 * 1024;
  if (!machine.streams || !ir::find_node(region, ir::Op::position) || ir::is_reduction(region))
    return nullptr;
  ir::Region slab = ir::normalized(region);
  const std::vector<ir::NodeId> accesses = ir::memory_nodes(slab);
  const auto counts_slabs = [](const ir::Node& node) {
    return node.op == ir::Op::position && node.access.strides[0] != 0;
  };
  if (accesses.size() != 2 || std::ranges::any_of(slab.body, counts_slabs)) return nullptr;
  ir::Node& load = slab.body[accesses[0]];
  ir::Node& store = slab.body[accesses[1]];
  const std::int64_t size = bytes_of(store.type);
  const std::int64_t step_bytes = store.access.strides[0].number() * size;
  const int inner = count_of(slab.loops) - 1;
  if (load.op != ir::Op::load || load.access.strides[0].is_negative() || step_bytes <= 0 ||
      step_bytes > most_slab_bytes || streams_directly(machine, slab.loops[inner].extent.number() * size))
    return nullptr;

  const std::int64_t steps = slab.loops[0].extent.number();
  std::int64_t together = std::max<std::int64_t>(block_bytes / 2 / step_bytes, 1);
  while (steps % together != 0) --together;
  slab.loops[0].extent = together;
  const SlabSide source{std::exchange(load.access.buffer, 0), 0,
                        together * load.access.strides[0].number() * bytes_of(load.type)};
  const SlabSide target{std::exchange(store.access.buffer, 1),
                        std::exchange(store.access.offset, 0).number() * size, together * step_bytes};
  const auto [lowest, highest] = ir::address_range(slab, accesses[1]);
  const bool is_dense = lowest == 0 && (highest + 1) * size == target.stride &&
                        ir::trip_count(slab) * size == target.stride && !ir::guard_of(store);
  return std::make_unique<SlabJob>(machine,
                                   choose_jobs(ir::cut_at_bounds(slab), {}, {machine.kernels, 1, false}),
                                   steps / together, source, target, is_dense);
}

}  // namespace kiln::cpu
