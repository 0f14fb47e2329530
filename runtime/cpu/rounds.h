#pragma once

#include <span>

#include "runtime/cpu/job.h"

namespace kiln::cpu {

/// Jobs that may run at once. A stage is one round, unless factors are packed ahead, only some of its regions
/// have names, or several of its jobs need the room for partial results.
struct Round {
  Jobs jobs = {};
  std::int64_t tasks = 0;
  bool is_parallel = false;
  bool streams = false;
  int stage = 0;
  /// What it needs of the scratch's shared part.
  std::int64_t shared_bytes = 0;
};

using Rounds = std::vector<std::shared_ptr<const Round>>;

/// `all` is sorted by stage.
std::span<const ir::Region> regions_of_stage(const std::vector<ir::Region>& all, int stage);

/// Decides for each stage whether threads share it and whether it streams, and makes its jobs.
Rounds plan_rounds(const ir::Program& program, const Kernels& kernels, int threads, bool always_streams);

}  // namespace kiln::cpu
