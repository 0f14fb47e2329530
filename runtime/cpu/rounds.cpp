#include "runtime/cpu/rounds.h"

#include <map>
#include <set>
#include <span>
#include <utility>

#include "generator/base/dtype.h"
#include "generator/ir/algorithms.h"
#include "generator/ir/analysis.h"
#include "generator/ir/bounds.h"
#include "runtime/cpu/index_rule.h"
#include "runtime/cpu/product/product_job.h"
#include "runtime/cpu/slab_job.h"

namespace kiln::cpu {
namespace {

using Regions = std::span<const ir::Region>;

/// Below this, handing work to another thread takes longer than doing it.
constexpr std::int64_t parallel_bytes = 128 * 1024;
/// Above this, an output has left the caches before anything can read it.
constexpr std::int64_t streaming_bytes = 32 << 20;

ir::Family normalized_family(ir::Family family) {
  ir::normalize(family);
  return family;
}

/// A stage's size, in the bytes that a copy would move in the same time, and in those that it stores.
struct StageSize {
  void add(const ir::Region& region) {
    const auto steps = static_cast<double>(ir::trip_count(region).number());
    if (ir::is_copy(region) || as_gather(region) || as_one_hot(region)) {
      work += steps * bytes_of(region.body.back().type);
      stored += steps * bytes_of(region.body.back().type);
      return;
    }
    for (ir::NodeId id = 0; id < count_of(region.body); ++id) {
      const ir::Node& node = region.body[id];
      const bool is_costly = node.op == ir::Op::pow || (node.op >= ir::Op::exp && node.op <= ir::Op::sigmoid);
      work += steps * (node.op == ir::Op::constant ? 0 : is_costly ? 8 : bytes_of(node.type) / 4.0);
      if (node.op == ir::Op::store)
        stored += static_cast<double>(ir::footprint(region, id)) * bytes_of(node.type);
    }
  }

  /// Attention multiplies each key and each value with each query. The others pass over their operands.
  void add_algorithm(const ir::Region& region) {
    const ir::AlgorithmRegion algorithm{region};
    const auto extent = [&](int loop) { return static_cast<double>(algorithm.extent(loop).number()); };
    if (algorithm.algorithm() != ir::Algorithm::attention) {
      for (const ir::NodeId id : ir::memory_nodes(region))
        work += static_cast<double>(ir::footprint(region, id)) * bytes_of(region.body[id].type);
      return;
    }
    using enum ir::Attention::Loops;
    work += extent(batch) * extent(head) * extent(key) * (extent(depth) + extent(column)) *
            (4 + extent(share) * extent(query) / 2);
  }

  double work = 0;
  double stored = 0;
};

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

Jobs jobs_of_stage(Regions regions, Regions checks, const Machine& machine) {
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

std::unique_ptr<Job> lone_slab_job(const ir::Program& program, int stage, const Machine& machine) {
  const auto regions = std::ranges::equal_range(program.regions, stage, {}, &ir::Region::stage);
  if (regions.size() != 1) return nullptr;
  return slab_job(regions.front(), machine,
                  [](Regions parts, const Machine& within) { return jobs_of_stage(parts, {}, within); });
}

/// A stage's contractions and pools, which see to their own bounds, and its other regions cut at theirs.
struct Stage {
  Stage(const std::vector<ir::Region>& all, int stage) {
    for (const ir::Region& region : std::ranges::equal_range(all, stage, {}, &ir::Region::stage)) {
      if (std::optional<product::Problem> problem = product::as_problem(region)) {
        problems.push_back(std::move(*problem));
      } else {
        std::ranges::move(ir::cut_at_bounds(region), std::back_inserter(regions));
      }
    }
  }

  std::vector<product::Problem> problems;
  std::vector<ir::Region> regions;
};

}  // namespace

Rounds plan_rounds(const ir::Program& program, const Kernels& kernels, int threads, bool always_streams) {
  std::set<int> stages;
  for (const std::vector<ir::Region>* list : {&program.regions, &program.checks, &program.algorithms}) {
    for (const ir::Region& region : *list) stages.insert(region.stage);
  }
  std::vector<Round> rounds;
  for (const int stage : stages) {
    auto [problems, regions] = Stage(program.regions, stage);
    StageSize size;
    for (const ir::Region& region : regions) size.add(region);
    for (const product::Problem& problem : problems) size.work += product::work_of(problem);
    const auto algorithms = std::ranges::equal_range(program.algorithms, stage, {}, &ir::Region::stage);
    for (const ir::Region& algorithm : algorithms) size.add_algorithm(algorithm);
    const bool is_parallel = threads > 1 && size.work >= parallel_bytes;
    const bool streams = kernels.stream != nullptr && (always_streams || size.stored >= streaming_bytes);
    const Machine machine{kernels, is_parallel ? threads : 1, streams, program.runs_in_place};

    std::unique_ptr<Job> slabs = lone_slab_job(program, stage, machine);
    Jobs jobs = jobs_of_stage(slabs ? Regions() : regions, Stage(program.checks, stage).regions, machine);
    if (slabs) jobs.push_back(std::move(slabs));
    for (const ir::Region& algorithm : algorithms) jobs.push_back(algorithm_job(algorithm, machine));
    product::Prepacking packing;
    for (product::Problem& problem : problems)
      jobs.push_back(product::product_job(std::move(problem), machine, packing));

    const auto add_rounds = [&](Jobs together, bool stores_around_cache) {
      bool has_partials = false;
      for (std::unique_ptr<Job>& job : together) {
        if (&job == &together.front() || (has_partials && job->uses_partials()))
          rounds.push_back({.is_parallel = is_parallel,
                            .streams = stores_around_cache,
                            .stage = stage,
                            .shared_bytes = packing.bytes});
        has_partials |= job->uses_partials();
        rounds.back().tasks += job->tasks;
        rounds.back().jobs.push_back(std::move(job));
      }
    };
    add_rounds(jobs_of_stage(packing.regions, {}, {kernels, machine.threads, false}), false);
    add_rounds(std::move(jobs), streams);
  }
  Rounds shared;
  for (Round& round : rounds) shared.push_back(std::make_shared<const Round>(std::move(round)));
  return shared;
}

}  // namespace kiln::cpu
