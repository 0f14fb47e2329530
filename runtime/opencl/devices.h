// Listing and choosing devices.
#pragma once

#include <string_view>

#include <kiln/runtime.h>

#include "runtime/opencl/cl.h"

namespace kiln::opencl {

/// The best of those that match. Throws if none does, or if Kiln can use none of them.
cl::Device choose_device(std::string_view choice, bool may_compile);
/// A device that is not listed, such as a sub-device, has the id `opencl`.
DeviceInfo describe(const cl::Device& device);

}  // namespace kiln::opencl
