#pragma once

#include <memory>

#include "runtime/core/recording.h"
#include "runtime/opencl/command_buffer.h"

namespace kiln::opencl {

std::unique_ptr<detail::Recording> make_recording(std::shared_ptr<Session> session,
                                                  CommandBufferSupport& support, List<ReplayStep> steps,
                                                  const Tensor& workspace, const ReplayOptions& options);

}  // namespace kiln::opencl
