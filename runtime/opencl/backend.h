#pragma once

#include <memory>

#include "runtime/backend.h"

namespace kiln::opencl {

std::vector<DeviceInfo> list_devices();

/// Both take resolved options. `choice` is an index or part of a name; if it is empty, the best device is
/// taken.
std::unique_ptr<detail::Backend> open_backend(std::string_view choice, const RuntimeOptions& options);
std::unique_ptr<detail::Backend> adopt_backend(cl_command_queue queue, const RuntimeOptions& options);

}  // namespace kiln::opencl
