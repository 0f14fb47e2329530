#pragma once

#include <memory>

#include "runtime/core/backend.h"
#include "runtime/opencl/program.h"

namespace kiln::opencl {

/// `tuning` is what the plan was generated with, its target included.
std::unique_ptr<detail::Executable> make_executable(std::shared_ptr<Session> session, LoadedPlan plan,
                                                    detail::Tuning tuning);

/// New copies of the kernels that one launch would enqueue, with all arguments set but the fault record.
/// `executable` must be from make_executable.
std::vector<BoundKernel> bound_copies(detail::Executable& executable, List<Tensor> inputs,
                                      List<Tensor> outputs, detail::SizeList sizes, const Tensor& workspace);

}  // namespace kiln::opencl
