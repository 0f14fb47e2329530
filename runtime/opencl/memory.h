#pragma once

#include <cstddef>

#include <kiln/tensor.h>

#include "runtime/opencl/session.h"

namespace kiln::opencl {

/// With `host`, the buffer uses that memory.
Buffer create_buffer(const Session& session, std::size_t bytes, void* host = nullptr);
Buffer wrap_buffer(const Session& session, cl_mem buffer);

}  // namespace kiln::opencl
