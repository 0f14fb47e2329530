#pragma once

#include <memory>

#include "runtime/core/backend.h"
#include "runtime/opencl/cl.h"
#include "runtime/opencl/event_pool.h"

namespace kiln::opencl {

/// The OpenCL objects that a runtime shares with its plans.
struct Session {
  explicit Session(cl::CommandQueue main_queue);

  /// Refuses a queue of another context or device.
  bool runs_in_order(cl_command_queue other) const;

  const cl::CommandQueue queue;
  const cl::Context context;
  const cl::Device device;
  const bool is_in_order;
  /// For dry launches and fault logs, which must not wait behind the caller's work.
  const cl::CommandQueue side_queue;
  const std::shared_ptr<EventPool> events;
  detail::AtomicCounters counters{};
};

}  // namespace kiln::opencl
