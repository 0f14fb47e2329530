// Prefetching the next tile, a share before each step, so that memory is busy while the steps compute.
#pragma once

#include <vector>

#include "runtime/cpu/compute/tiling.h"

namespace kiln::cpu {

/// Runs of bytes in the next tile.
struct Fetch {
  /// Of the first run.
  Place place;
  std::int64_t bytes = 0;
  std::int64_t first_run = 0;
  std::int64_t end_run = 1;
  /// For gathered rows, where the index of each is stored, and the bytes that one step of it moves. What the
  /// body computes from an index is nearly always the index itself, and a wrong guess does no harm.
  Place index = {};
  int index_size = 0;
  std::int64_t index_scale = 0;
  /// The step that it comes before.
  std::size_t due = 0;

  void run(const Frame& next) const;
};

/// `bases` has each node's number among `Frame::bases`. A lone step may be told to prefetch by itself.
std::vector<Fetch> plan_fetches(const ir::Region& region, const Tiling& tiling, const std::vector<int>& bases,
                                const std::vector<ir::NodeId>& loads, std::vector<Step>& steps,
                                bool is_second_sweep);

}  // namespace kiln::cpu
