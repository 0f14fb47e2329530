#include "runtime/opencl/wait_list.h"

#include "runtime/core/completion.h"

namespace kiln::opencl {

cl_int flush_unless_on(cl_command_queue queue, cl_event event) noexcept {
  cl_command_queue own = nullptr;
  const cl_int status =
      clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &own, nullptr);
  return status == CL_SUCCESS && own != nullptr && own != queue ? clFlush(own) : status;
}

cl_int status_of(cl_event event) {
  cl_int status = CL_COMPLETE;
  require(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr),
          "query an event");
  return status;
}

WaitList WaitList::preallocated() {
  constexpr std::size_t usual_length = 64;
  WaitList list;
  list.events_.reserve(usual_length);
  list.kept_.reserve(usual_length);
  return list;
}

void WaitList::add(cl_command_queue queue, cl_event event) {
  if (event == nullptr) return;
  require(flush_unless_on(queue, event), "flush a queue");
  events_.push_back(event);
}

void WaitList::add(cl_command_queue queue, const Event& event) {
  cl_event native = detail::unflushed_native(event);
  // The tensors of one launch often wait for the same event.
  if (native == nullptr || (!events_.empty() && events_.back() == native)) return;
  kept_.push_back(event);
  add(queue, native);
}

cl::Event WaitList::enqueue_marker(cl_command_queue queue) const {
  cl::Event done;
  require(clEnqueueMarkerWithWaitList(queue, size(), data(), &done()), "enqueue a marker");
  return done;
}

}  // namespace kiln::opencl
