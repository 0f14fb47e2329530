// What a plan's kernels hold. The cache does not store that, so the code is generated again.
#pragma once

#include <vector>

#include "runtime/core/backend.h"
#include "runtime/opencl/bound_kernel.h"

namespace kiln::opencl {

/// For the launches that have work at these sizes. `tuning` is what the plan was generated with, its target
/// included. If another version of Kiln cut the op into other launches, they have only their kernels' names.
std::vector<detail::LaunchContent> launch_contents(const Descriptor& descriptor, const detail::Tuning& tuning,
                                                   const std::vector<BoundKernel>& kernels,
                                                   detail::SizeList sizes);

}  // namespace kiln::opencl
