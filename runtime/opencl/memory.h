#pragma once

#include <cstddef>

#include <kiln/tensor.h>

#include "runtime/opencl/pending_uses.h"
#include "runtime/opencl/session.h"

namespace kiln::opencl {

/// What launches have done to a cl_mem. All Buffers on it and on its sub-buffers share one.
struct BufferHistory {
  PendingUses uses;
  detail::TaintMap taint;
};

/// For storage from the functions below.
BufferHistory& history_of(const detail::Storage& storage);

/// With `host`, the buffer uses that memory.
Buffer create_buffer(const Session& session, std::size_t bytes, void* host = nullptr);
Buffer wrap_buffer(const Session& session, cl_mem buffer);

}  // namespace kiln::opencl
