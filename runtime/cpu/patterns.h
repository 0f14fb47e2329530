// Bodies that only move elements, for which a job of byte-moving microkernels beats computing tile by tile.
// Each is recognized by what its nodes compute, so it does not matter which ops it came from.
#pragma once

#include <optional>

#include "generator/ir/ir.h"

namespace kiln::cpu {

/// A loaded integer that names one of `bound` places.
struct IndexPattern {
  ir::NodeId load = 0;
  std::int64_t bound = 0;
  /// Whether a negative one counts from the end.
  bool wraps = false;
  /// Whether one that is still out of range names the nearest place, or none.
  bool clamps = false;

  bool operator==(const IndexPattern&) const = default;
};

/// Stores what it loads through an index, and `fill` where that names no place.
struct GatherPattern {
  IndexPattern index;
  ir::NodeId data = 0;
  std::uint64_t fill = 0;
};

/// Stores `mark` at the step of one loop that an index names, and `background` at its other steps.
struct OneHotPattern {
  IndexPattern index;
  /// None if there is only one label.
  std::optional<int> label_loop;
  ir::NodeId mark = 0;
  ir::NodeId background = 0;
};

std::optional<GatherPattern> as_gather(const ir::Region& region);
std::optional<OneHotPattern> as_one_hot(const ir::Region& region);
/// For a body that reports the indices that name no place.
std::optional<IndexPattern> as_index_check(const ir::Region& region);

}  // namespace kiln::cpu
