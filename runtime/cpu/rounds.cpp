#include "runtime/cpu/rounds.h"

#include <set>
#include <utility>

#include "generator/base/dtype.h"
#include "generator/ir/algorithms.h"
#include "generator/ir/analysis.h"
#include "generator/ir/bounds.h"
#include "runtime/cpu/product/product_job.h"

namespace kiln::cpu {
namespace {

/// Below this, handing work to another thread takes longer than doing it.
constexpr std::int64_t parallel_bytes = 128 * 1024;
/// Above this, an output has left the caches before anything can read it, so it is stored around them.
constexpr std::int64_t streaming_bytes = 32 << 20;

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

std::unique_ptr<Job> lone_slab_job(const ir::Program& program, int stage, const Machine& machine) {
  const auto regions = regions_of_stage(program.regions, stage);
  return regions.size() == 1 ? slab_job(regions.front(), machine) : nullptr;
}

/// A stage's contractions and pools, which see to their own bounds, and its other regions cut at theirs.
struct Stage {
  Stage(const std::vector<ir::Region>& all, int stage) {
    for (const ir::Region& region : regions_of_stage(all, stage)) {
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

std::span<const ir::Region> regions_of_stage(const std::vector<ir::Region>& all, int stage) {
  // The fuzzers' clang 14 cannot compile the subrange that equal_range returns.
  return {std::ranges::lower_bound(all, stage, {}, &ir::Region::stage),
          std::ranges::upper_bound(all, stage, {}, &ir::Region::stage)};
}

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
    const auto algorithms = regions_of_stage(program.algorithms, stage);
    for (const ir::Region& algorithm : algorithms) size.add_algorithm(algorithm);
    const bool is_parallel = threads > 1 && size.work >= parallel_bytes;
    const bool streams = kernels.stream != nullptr && (always_streams || size.stored >= streaming_bytes);
    const Machine machine{kernels, is_parallel ? threads : 1, streams, program.runs_in_place};

    std::unique_ptr<Job> slabs = lone_slab_job(program, stage, machine);
    if (slabs) regions.clear();
    Jobs jobs = choose_jobs(regions, Stage(program.checks, stage).regions, machine);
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
    add_rounds(choose_jobs(packing.regions, {}, {kernels, machine.threads, false}), false);
    add_rounds(std::move(jobs), streams);
  }
  Rounds shared;
  for (Round& round : rounds) shared.push_back(std::make_shared<const Round>(std::move(round)));
  return shared;
}

}  // namespace kiln::cpu
