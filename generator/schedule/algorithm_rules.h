#pragma once

#include <vector>

#include "generator/ir/algorithms.h"
#include "generator/schedule/schedule.h"
#include "generator/schedule/target.h"

namespace kiln {

/// A schedule for the launches in which `misfit` is 0.
struct AlgorithmVariant {
  Schedule schedule;
  Extent misfit = 0;
};

/// The first that fits runs, and the last fits always.
///
/// Attention with `rows` works in tiles of that many queries by `columns` keys. Without, a group takes one
/// query, `lanes` work-items share a value, and each holds `items` of its columns. In a scan, `lanes` share a
/// line. A scatter has about `items` work-items.
std::vector<AlgorithmVariant> schedule_algorithm(const ir::AlgorithmRegion& region, const Target& target);

/// How attention's tiles lie in local memory, in floats.
struct AttentionTiles {
  AttentionTiles(const ir::AlgorithmRegion& region, const Schedule& schedule);

  std::int64_t key_workers;
  /// The two head sizes, padded to whole vectors.
  std::int64_t depth;
  std::int64_t columns;
  std::int64_t floats;
};

}  // namespace kiln
