#pragma once

#include <memory>

#include "runtime/backend.h"

namespace kiln::opencl {

/// Both take resolved options.
std::unique_ptr<detail::Backend> open_backend(const RuntimeOptions& options);
std::unique_ptr<detail::Backend> adopt_backend(cl_command_queue queue, const RuntimeOptions& options);

}  // namespace kiln::opencl
