#pragma once

#include <vector>

#include "tools/tuning/skeleton_cases.h"

namespace kiln::tools {

/// Ops to run under the device's own rules: each family of arithmetic, named extents, and the sizes at which
/// drivers have gone wrong. They have no target, hint or evidence.
std::vector<SkeletonCase> device_cases();

}  // namespace kiln::tools
