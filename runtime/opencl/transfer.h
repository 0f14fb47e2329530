// Copies between a tensor and a dense array on the host. They touch no byte between a view's
// elements, as another thread or queue may be using those.
#pragma once

#include <cstddef>

#include "runtime/core/tensor_view.h"
#include "runtime/opencl/session.h"

namespace kiln::opencl {

/// These two block.
void write_view(const Session& session, const detail::TensorView& view, const std::byte* host);
void read_view(const Session& session, const detail::TensorView& view, std::byte* host);
/// As `Backend::start_write`.
void start_dense_write(const Session& session, const detail::TensorView& view, const std::byte* host);
void start_dense_copy(const Session& session, const detail::TensorView& from, const detail::TensorView& to);

}  // namespace kiln::opencl
