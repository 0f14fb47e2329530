#pragma once

#include "runtime/cpu/job.h"

namespace kiln::cpu {

/// Jobs that may run at once. A stage is one round, unless factors are packed ahead, or several of its jobs
/// need the room for partial results.
struct Round {
  Jobs jobs = {};
  std::int64_t tasks = 0;
  bool is_parallel = false;
  bool streams = false;
  int stage = 0;
  bool starts_stage = false;
  /// What it needs of the scratch's shared part.
  std::int64_t shared_bytes = 0;
};

/// Matches each region of the program to a kind of job by the shape of its body.
std::vector<Round> plan_rounds(const ir::Program& program, const Kernels& kernels, int threads,
                               bool always_streams);

}  // namespace kiln::cpu
