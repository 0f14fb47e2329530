// What the driver says of a device, and whether that is enough for Kiln.
#pragma once

#include <string>
#include <string_view>

#include <kiln/runtime.h>

#include "runtime/opencl/cl.h"

namespace kiln::opencl {

/// A device that fails a query is reported as unusable, so that it does not hide the others.
DeviceInfo query_facts(const cl::Device& device, std::string id);
/// Throws with the reason if Kiln cannot use it.
void require_usable(const DeviceInfo& device);
/// `gpu`, `cpu` or `accelerator`.
std::string_view kind_of(const cl::Device& device);

}  // namespace kiln::opencl
