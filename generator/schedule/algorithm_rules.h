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
/// In a scan, `lanes` share a line. A scatter has about `items` work-items.
std::vector<AlgorithmVariant> schedule_algorithm(const ir::AlgorithmRegion& region, const Target& target);

}  // namespace kiln
