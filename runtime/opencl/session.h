#pragma once

#include <memory>

#include "runtime/core/backend.h"
#include "runtime/core/workspace_pool.h"
#include "runtime/opencl/cl.h"
#include "runtime/opencl/event_pool.h"

namespace kiln::opencl {

/// Scratch for plans. It serves one queue until the last launch there has ended.
struct Workspace {
  std::size_t size() const { return buffer.size(); }

  Buffer buffer;
  /// Its last users, only to compare with.
  cl_command_queue queue = nullptr;
  const detail::Executable* plan = nullptr;
  /// Null in the runtime's own queue if that is in order, where launches need no events.
  cl::Event last_launch = {};
};

/// The OpenCL objects that a runtime shares with its plans.
struct Session {
  explicit Session(cl::CommandQueue main_queue);

  /// Refuses a queue of another context or device.
  bool runs_in_order(cl_command_queue other) const;

  /// Calls the driver, and once more without the idle workspaces if it is out of memory. Some drivers
  /// allocate a buffer only at its first use.
  template <typename Call>
  cl_int with_retry(const Call& call) const {
    const cl_int status = call();
    const bool lacks_memory = status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY ||
                              status == CL_OUT_OF_RESOURCES;
    return lacks_memory && workspaces.free_idle_blocks() ? call() : status;
  }

  /// Call it after each launch. A driver with a watchdog times all that it was handed at once, so it gets the
  /// work in pieces of 16 launches or a million work-items. A single launch is never cut.
  void pace(cl_command_queue used, std::size_t work_items) const {
    if (target.has_watchdog) flush_if_due(used, work_items);
  }

  const cl::CommandQueue queue;
  const cl::Context context;
  const cl::Device device;
  const Target target;
  const bool is_in_order;
  /// False for Intel's CPU runtime. It moves loads above a kernel's early return, so a launch without buffers
  /// can crash it, and it leaves nothing to a first launch anyway.
  const bool takes_dry_launches;
  const std::shared_ptr<EventPool> events;
  /// For dry launches, which must not wait behind the caller's work.
  const cl::CommandQueue side_queue;
  mutable detail::WorkspacePool<Workspace> workspaces;
  detail::AtomicCounters counters{};

 private:
  void flush_if_due(cl_command_queue used, std::size_t work_items) const;

  mutable std::atomic<std::size_t> unflushed_items_ = 0;
};

}  // namespace kiln::opencl
