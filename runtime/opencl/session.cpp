#include "runtime/opencl/session.h"

#include "generator/base/fail.h"

namespace kiln::opencl {
namespace {

bool has_order(const cl::CommandQueue& queue) {
  return (info<CL_QUEUE_PROPERTIES>(queue) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
}

}  // namespace

Session::Session(cl::CommandQueue main_queue)
    : queue(std::move(main_queue)),
      context(info<CL_QUEUE_CONTEXT>(queue)),
      device(info<CL_QUEUE_DEVICE>(queue)),
      is_in_order(has_order(queue)),
      events(std::make_shared<EventPool>(queue)),
      side_queue(events->make_queue()) {}

bool Session::runs_in_order(cl_command_queue other) const {
  if (other == queue()) return is_in_order;
  const cl::CommandQueue given(other, true);
  if (info<CL_QUEUE_CONTEXT>(given)() != context() || info<CL_QUEUE_DEVICE>(given)() != device()) {
    refuse("the queue belongs to another context or device than the plan's");
  }
  return has_order(given);
}

}  // namespace kiln::opencl
