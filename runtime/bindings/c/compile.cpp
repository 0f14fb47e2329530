// The ways to ask a runtime for plans.
#include "runtime/bindings/c/boundary.h"
#include "runtime/bindings/c/handles.h"

namespace kiln::c {
namespace {

Priority priority_of(kiln_priority priority) {
  switch (priority) {
    case KILN_PRIORITY_BACKGROUND: return Priority::background;
    case KILN_PRIORITY_NORMAL: return Priority::normal;
    case KILN_PRIORITY_URGENT: return Priority::urgent;
    default: refuse("priority is {}; expected a constant such as KILN_PRIORITY_NORMAL", priority);
  }
}

}  // namespace
}  // namespace kiln::c

using namespace kiln::c;

struct kiln_future {
  kiln::PlanFuture value;
};

kiln_status kiln_runtime_compile(kiln_runtime* runtime, const kiln_descriptor* descriptor, kiln_plan** plan) {
  return give(plan, "plan", [&] {
    return required(runtime, "runtime").value.compile(required(descriptor, "descriptor").value);
  });
}

kiln_status kiln_runtime_compile_async(kiln_runtime* runtime, kiln_descriptor* const* descriptors,
                                       size_t count, kiln_priority priority, kiln_future** futures) {
  return give_all(futures, count, "futures", [&] {
    return required(runtime, "runtime")
        .value.compile_all(values_of(descriptors, count, "descriptors"), priority_of(priority));
  });
}

kiln_status kiln_future_wait_for(const kiln_future* future, uint64_t nanoseconds, bool* is_ready) {
  return guarded([&] {
    bool& result = required(is_ready, "is_ready");
    const std::chrono::nanoseconds timeout(std::min<uint64_t>(nanoseconds, INT64_MAX));
    result = required(future, "future").value.wait_for(timeout);
  });
}

kiln_status kiln_future_get(const kiln_future* future, kiln_plan** plan) {
  return give(plan, "plan", [&] { return required(future, "future").value.get(); });
}

void kiln_future_release(kiln_future* future) {
  delete future;
}

kiln_status kiln_runtime_prewarm(kiln_runtime* runtime, kiln_descriptor* const* descriptors, size_t count) {
  return guarded(
      [&] { required(runtime, "runtime").value.prewarm(values_of(descriptors, count, "descriptors")); });
}

kiln_status kiln_runtime_add_bundle(kiln_runtime* runtime, const void* data, size_t bytes) {
  return guarded([&] {
    const std::string_view image = text_of(static_cast<const char*>(data), bytes, "data");
    required(runtime, "runtime").value.add_bundle(image.data(), image.size());
  });
}

kiln_status kiln_runtime_is_cached(kiln_runtime* runtime, const kiln_descriptor* descriptor,
                                   bool* is_cached) {
  return guarded([&] {
    required(is_cached, "is_cached") =
        required(runtime, "runtime").value.is_cached(required(descriptor, "descriptor").value);
  });
}
