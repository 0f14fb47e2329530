// Matches regions to kinds of job by the shapes of their bodies.
#include <map>
#include <span>
#include <utility>

#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "runtime/cpu/index_rule.h"
#include "runtime/cpu/job.h"

namespace kiln::cpu {
namespace {

ir::Family normalized_family(ir::Family family) {
  ir::normalize(family);
  return family;
}

/// Transposes, fills and other copies that are not dense along their rows gain from tiles and vectors.
bool copies_better_in_tiles(const ir::Region& region) {
  const auto is_dense = [](const ir::Node& node) {
    return ir::has_access(node) && node.access.strides.back() == 1;
  };
  return ir::trip_count(region).number() >= 64 && !ir::find_node(region, ir::Op::requantize) &&
         !std::ranges::all_of(region.body, is_dense);
}

/// So do gathers whose slices are spread out or lie across the output's rows.
bool gathers_better_in_tiles(const ir::Region& region, const GatherPattern& gather) {
  const Extents& data = region.body[gather.data].access.strides;
  const Extents& index = region.body[gather.index.load].access.strides;
  if (ir::trip_count(region).number() < 64) return false;
  if (index.back() == 0) return data.back() != 1;
  for (std::size_t loop = 0; loop < data.size(); ++loop) {
    if (data[loop] == 1 && index[loop] == 0) return true;
  }
  return false;
}

std::unique_ptr<Job> job_for(const ir::Region& given, const Machine& machine) {
  const ir::Family single = normalized_family({{given}});
  const ir::Region& region = single.pieces.front();
  if (ir::is_copy(region) && !copies_better_in_tiles(region)) return copy_job(single, machine);
  if (const auto one_hot = as_one_hot(region)) return one_hot_job(region, *one_hot, machine);
  if (const auto gather = as_gather(region); gather && !gathers_better_in_tiles(region, *gather))
    return gather_job(region, *gather, machine);
  if (std::unique_ptr<Job> resampling = resample_job(region, machine)) return resampling;
  return compute_job(region, machine);
}

bool has_short_shared_rows(const ir::Family& family) {
  return family.shared_loops == 1 && family.loops().size() <= 2 &&
         ir::trip_count(family).number() * bytes_of(family.body().back().type) /
                 family.loops()[0].extent.number() <=
             block_bytes;
}

/// Makes one job of the pieces that share short rows of a buffer at `node`, and returns the others.
std::vector<ir::Region> bundle(std::vector<ir::Region> pieces, ir::NodeId node, const Machine& machine,
                               Jobs& jobs) {
  std::map<int, ir::Family> by_buffer;
  for (ir::Region& piece : pieces)
    by_buffer[piece.body[node].access.buffer].pieces.push_back(std::move(piece));
  std::vector<ir::Region> others;
  for (auto& [buffer, family] : by_buffer) {
    std::ranges::sort(family.pieces, {},
                      [node](const ir::Region& piece) { return piece.body[node].access.offset.number(); });
    if (const ir::Family together = normalized_family(family); has_short_shared_rows(together)) {
      jobs.push_back(copy_job(together, machine));
    } else {
      std::ranges::move(family.pieces, std::back_inserter(others));
    }
  }
  return others;
}

/// A gather that visits the check's indices anyway takes it on.
void add_check(const ir::Region& check, const Machine& machine, Jobs& jobs) {
  const std::optional<IndexPattern> pattern = as_index_check(check);
  if (!pattern) return jobs.push_back(compute_job(check, machine));
  const IndexRule rule(check, *pattern);
  if (std::ranges::none_of(jobs, [&](const std::unique_ptr<Job>& job) { return job->adopt(rule); }))
    jobs.push_back(check_job(check, *pattern));
}

}  // namespace

Jobs choose_jobs(std::span<const ir::Region> regions, std::span<const ir::Region> checks,
                 const Machine& machine) {
  Jobs jobs;
  std::vector<ir::Region> copies;
  for (const ir::Region& region : regions)
    ir::is_copy(region) ? copies.push_back(region) : jobs.push_back(job_for(region, machine));
  for (ir::Family& family : ir::group_into_families(copies)) {
    const ir::NodeId store = ir::last_node(family.pieces.front());
    if (family.pieces.size() > 1)
      family.pieces = bundle(bundle(std::move(family.pieces), store, machine, jobs), 0, machine, jobs);
    for (const ir::Region& piece : family.pieces) jobs.push_back(job_for(piece, machine));
  }
  for (const ir::Region& check : checks) add_check(ir::normalized(check), machine, jobs);
  return jobs;
}

}  // namespace kiln::cpu
