#pragma once

#include <memory>

#include "runtime/core/backend.h"

namespace kiln::opencl {

std::vector<DeviceInfo> list_devices();
/// Whether `text` is the device's index, or part of its name or its platform's.
bool matches(const DeviceInfo& device, std::string_view text);
Target target_of(cl_command_queue queue);

/// Both take resolved options. `choice` is an index or part of a name; if it is empty, the best device is
/// taken.
std::unique_ptr<detail::Backend> open_backend(std::string_view choice, const RuntimeOptions& options);
std::unique_ptr<detail::Backend> adopt_backend(cl_command_queue queue, const RuntimeOptions& options);

}  // namespace kiln::opencl
