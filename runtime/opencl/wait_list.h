#pragma once

#include <vector>

#include <kiln/event.h>

#include "runtime/opencl/cl.h"

namespace kiln::opencl {

/// A command can wait for an event of another queue only once that queue has been flushed.
cl_int flush_unless_on(cl_command_queue queue, cl_event event) noexcept;
/// CL_COMPLETE, or less if the command failed, or more if it has not ended.
cl_int status_of(cl_event event);

/// The events that the next command waits for. It keeps its capacity between uses.
class WaitList {
 public:
  /// It has capacity for the usual list, so that launches need not allocate.
  static WaitList preallocated();

  /// `queue` is that of the next command. It ignores a null event, and the caller keeps any other alive.
  void add(cl_command_queue queue, cl_event event);
  /// This one keeps the event alive by itself.
  void add(cl_command_queue queue, const Event& event);
  void add_from_same_queue(cl_event event) { events_.push_back(event); }
  void clear() {
    events_.clear();
    kept_.clear();
  }

  bool empty() const { return events_.empty(); }
  /// These are OpenCL's two arguments, in which an empty list must be null.
  cl_uint size() const { return static_cast<cl_uint>(events_.size()); }
  const cl_event* data() const { return empty() ? nullptr : events_.data(); }

  /// A command that only waits.
  cl::Event enqueue_marker(cl_command_queue queue) const;

 private:
  std::vector<cl_event> events_;
  std::vector<Event> kept_;
};

}  // namespace kiln::opencl
