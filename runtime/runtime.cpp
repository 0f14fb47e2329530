#include "generator/fail.h"
#include "generator/layout/tensor_type.h"
#include "runtime/device_choice.h"
#include "runtime/opencl/backend.h"
#include "runtime/plan_state.h"
#include "runtime/runtime_state.h"
#include "runtime/settings.h"

namespace kiln {

Runtime::Runtime(const RuntimeOptions& options)
    : state_(std::make_shared<State>(detail::open_chosen_backend(detail::resolved(options)))) {}

Runtime::Runtime(cl_command_queue queue, const RuntimeOptions& options)
    : state_(std::make_shared<State>(opencl::adopt_backend(queue, detail::resolved(options)))) {}

const DeviceInfo& Runtime::device() const noexcept {
  return state_->backend->device();
}

cl_command_queue Runtime::native_queue() const noexcept {
  return state_->backend->native_queue();
}

Counters Runtime::counters() const noexcept {
  const detail::AtomicCounters& counters = state_->backend->counters();
  return {counters.compiled, counters.cache_hits, counters.memory_hits, counters.launches};
}

Plan detail::compile_tuned(const Runtime& runtime, const Descriptor& descriptor, const Tuning& tuning) {
  return Plan(std::make_shared<Plan::State>(*runtime.state().backend, descriptor, tuning));
}

Plan Runtime::compile(const Descriptor& descriptor) {
  auto [plan, is_hit] = state_->plans.find_or_make(
      descriptor.json(), [&] { return detail::compile_tuned(*this, descriptor, {}); });
  if (is_hit) ++state_->backend->counters().memory_hits;
  return plan;
}

bool Runtime::is_cached(const Descriptor& descriptor) {
  return state_->backend->is_cached(descriptor);
}

Buffer Runtime::allocate(std::size_t bytes) {
  return state_->backend->allocate(bytes);
}

Tensor Runtime::empty(const TensorType& type) {
  return {allocate(checked_type(type).span_bytes()), type};
}

Buffer Runtime::wrap(cl_mem buffer) {
  if (buffer == nullptr) refuse("cannot wrap a null cl_mem");
  return state_->backend->wrap(buffer);
}

Event Runtime::wrap(cl_event event) {
  if (event == nullptr) refuse("cannot wrap a null cl_event");
  return state_->backend->wrap(event);
}

Buffer Runtime::wrap(void* host, std::size_t bytes) {
  if (bytes == 0) return allocate(0);
  if (host == nullptr) refuse("cannot wrap a null pointer");
  return state_->backend->wrap(host, bytes);
}

void Runtime::check() {
  state_->backend->check();
}

void Runtime::finish() {
  state_->backend->wait_for_queue();
  check();
}

}  // namespace kiln
