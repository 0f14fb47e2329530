// A region, compiled into lists of microkernel calls. Each call makes one pass over a tile, whose temporaries
// stay in the first-level cache.
//
// tiling.h picks the tile's two loops, and fit.h its size. select.cpp turns nodes into instructions, and
// combine.cpp folds the chains that simd/table.h offers. routine.cpp orders them into sweeps and places their
// temporaries, and fetch.h prefetches between them.
#pragma once

#include <vector>

#include "runtime/cpu/compute/fetch.h"
#include "runtime/cpu/compute/instructions.h"

namespace kiln::cpu {

/// Steps that run once for a tile of the parallel loops, or that sweep through all the tiles that it reduces.
struct Phase {
  bool sweeps = false;
  std::vector<Step> steps = {};
  std::vector<Fetch> fetches = {};
};

/// The running results of one reduction, for threads that share it.
struct RunningResults {
  std::int64_t offset;
  std::int64_t bytes;
  /// Takes in another thread's, which are at `Frame::other_base`.
  Step merge;
};

struct Routine {
  static constexpr std::size_t first_sweep = 1;

  Tiling tiling;
  /// The nodes behind `Frame::bases`, from `Frame::first_access_base` on.
  std::vector<ir::NodeId> accesses = {};
  /// What is the same for every tile. It runs once a task.
  std::vector<Step> prologue = {};
  /// One sweep if the reducing loops have a single tile. Otherwise a sweep for each depth of reductions,
  /// which computes again what it needs of the earlier ones, with phases between them.
  std::vector<Phase> phases = {};
  /// Those of the first sweep; none if it cannot be shared.
  std::vector<RunningResults> running = {};
  std::int64_t scratch_bytes = 0;
  /// The part of that which the prologue takes.
  std::int64_t prologue_bytes = 0;
  /// Those that the steps point to.
  std::vector<std::shared_ptr<const Requantizer>> requantizers = {};
};

Routine compile_routine(const Setting& setting);

}  // namespace kiln::cpu
