#include "runtime/cpu/jobs.h"

#include "generator/ir/analysis.h"
#include "generator/schedule/geometry.h"

namespace kiln::cpu {
namespace {

/// Below this, handing work to another thread takes longer than doing it.
constexpr std::int64_t parallel_bytes = 128 * 1024;
/// Above this, an output has left the caches before anything can read it.
constexpr std::int64_t streaming_bytes = 32 << 20;

ir::Family normalized(ir::Family family) {
  ir::normalize(family);
  return family;
}

bool has_short_shared_rows(const ir::Family& family) {
  return family.shared_loops == 1 && family.loops().size() <= 2 &&
         work_bytes(family) / family.loops()[0].extent <= block_bytes;
}

std::unique_ptr<Job> job_for(const ir::Family& single, const Machine& machine) {
  const ir::Region& region = single.pieces.front();
  if (ir::is_reduction(region)) return reduce_job(region, machine);
  if (ir::find_node(region, ir::Op::position)) return scatter_job(region, machine);
  const auto is_indirect = [](const ir::Node& node) { return !node.access.indirect.empty(); };
  return std::ranges::any_of(region.body, is_indirect) ? gather_job(region, machine)
                                                       : copy_job(single, machine);
}

}  // namespace

JobList plan_jobs(const ir::Program& program, const Kernels& kernels, int threads, bool always_streams) {
  const std::vector<ir::Family> families = ir::group_into_families(program.regions);
  std::int64_t bytes = 0;
  for (const ir::Family& family : families) bytes += work_bytes(family);
  JobList list;
  list.is_parallel = threads > 1 && bytes >= parallel_bytes;
  list.streams = kernels.stream != nullptr && (always_streams || bytes >= streaming_bytes);
  const Machine machine{kernels, list.is_parallel ? threads : 1, list.streams};

  for (const ir::Family& family : families) {
    if (const ir::Family together = normalized(family); has_short_shared_rows(together)) {
      list.jobs.push_back(copy_job(together, machine));
      continue;
    }
    for (const ir::Region& piece : family.pieces)
      list.jobs.push_back(job_for(normalized({{piece}}), machine));
  }
  for (const ir::Region& check : program.checks) {
    // Only a program's one region is sure to cover all of its indices.
    if (program.regions.size() == 1 && list.jobs.front()->adopt(check)) continue;
    list.jobs.push_back(check_job(normalized({{check}}).pieces.front()));
  }
  for (const std::unique_ptr<Job>& job : list.jobs) list.tasks += job->tasks;
  return list;
}

}  // namespace kiln::cpu
