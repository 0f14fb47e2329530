#pragma once

#include <string_view>

#include <kiln/runtime.h>

#include "generator/schedule/target.h"
#include "runtime/opencl/cl.h"

namespace kiln::opencl {

/// The best of those that match. Throws if nothing matches.
cl::Device choose_device(std::string_view choice);
/// Throws for a device that cannot run Kiln's kernels.
Target target_of(const cl::Device& device);
DeviceInfo describe(const cl::Device& device);

}  // namespace kiln::opencl
