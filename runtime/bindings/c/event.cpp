#include "runtime/bindings/c/boundary.h"
#include "runtime/bindings/c/handles.h"

using namespace kiln::c;

kiln_status kiln_event_create(kiln_event** event) {
  return give(event, "event", [] { return kiln::Event(); });
}

void kiln_event_release(kiln_event* event) {
  delete event;
}

kiln_status kiln_event_set_native(kiln_event* event, kiln_runtime* runtime, cl_event native) {
  return guarded([&] {
    kiln_event& slot = required(event, "event");
    slot.value = required(runtime, "runtime").value.wrap(native);
  });
}

kiln_status kiln_event_set_ready(kiln_event* event, const kiln_tensor* tensor) {
  return guarded([&] { required(event, "event").value = required(tensor, "tensor").value.ready(); });
}

kiln_status kiln_event_wait(const kiln_event* event) {
  return guarded([&] { required(event, "event").value.wait(); });
}

kiln_status kiln_event_done(const kiln_event* event, bool* is_done) {
  return guarded([&] { required(is_done, "is_done") = required(event, "event").value.done(); });
}

cl_event kiln_event_native(const kiln_event* event) {
  return event != nullptr ? event->value.native() : nullptr;
}
