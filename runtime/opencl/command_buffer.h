// cl_khr_command_buffer, which is provisional.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "runtime/opencl/bound_kernel.h"
#include "runtime/opencl/session.h"

namespace kiln::opencl {

struct CommandBufferCalls;

/// Launches that the driver has recorded for one in-order queue.
class CommandBuffer {
 public:
  /// Nothing if the driver refuses. The kernels must keep their arguments, as PoCL reads them at each run.
  static std::optional<CommandBuffer> record(const std::shared_ptr<const CommandBufferCalls>& calls,
                                             cl_command_queue queue,
                                             std::span<const BoundKernel* const> kernels);

  cl_int enqueue(const WaitList& after, cl_event* done) const;

 private:
  std::shared_ptr<const CommandBufferCalls> calls_;
  std::shared_ptr<void> handle_;
};

/// What one device offers. Thread-safe.
class CommandBufferSupport {
 public:
  explicit CommandBufferSupport(const Session& session) : session_(session) {}

  /// Null if the device lacks a version that Kiln knows.
  std::shared_ptr<const CommandBufferCalls> calls() const;
  /// Whether command buffers work, and cost less than separate launches. The first call finds out, by
  /// launching a copy of `sample` with no buffers.
  bool is_faster(const BoundKernel& sample);

 private:
  const Session& session_;
  std::once_flag is_tried_;
  bool is_faster_ = false;
};

}  // namespace kiln::opencl
