#pragma once

#include <memory>

#include "runtime/core/backend.h"
#include "runtime/opencl/program.h"

namespace kiln::opencl {

std::unique_ptr<detail::Executable> make_executable(std::shared_ptr<Session> session, LoadedPlan plan);

/// What one launch of an executable from above would enqueue: new kernels, with all arguments set but the
/// fault record.
std::vector<BoundKernel> bound_copies(detail::Executable& executable, List<Tensor> inputs,
                                      List<Tensor> outputs, detail::SizeList sizes, const Tensor& workspace);

}  // namespace kiln::opencl
