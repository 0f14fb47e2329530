#include <kiln/kiln.h>

#include "generator/base/fail.h"
#include "generator/layout/tensor_type.h"
#include "runtime/core/device_choice.h"
#include "runtime/core/runtime_state.h"
#include "runtime/core/settings.h"
#include "runtime/opencl/backend.h"

namespace kiln {

bool detail::built_with_the_same_standard_library(const std::string*, const std::vector<int>*) noexcept {
  return true;
}

Runtime::Runtime(const RuntimeOptions& options) {
  const RuntimeOptions settings = detail::resolved(options);
  state_ =
      detail::make_shared_until_fork<detail::RuntimeState>(detail::open_chosen_backend(settings), settings);
}

Runtime::Runtime(cl_command_queue queue, const RuntimeOptions& options) {
  const RuntimeOptions settings = detail::resolved(options);
  state_ =
      detail::make_shared_until_fork<detail::RuntimeState>(opencl::adopt_backend(queue, settings), settings);
}

const DeviceInfo& Runtime::device() const noexcept {
  return state_->backend.unchecked().device();
}

cl_command_queue Runtime::native_queue() const noexcept {
  return state_->backend.unchecked().native_queue();
}

Counters Runtime::counters() const noexcept {
  const detail::AtomicCounters& counters = state_->backend.unchecked().counters();
  return {counters.compiled,     counters.cache_hits,        counters.memory_hits,
          counters.launches,     counters.cache_misses,      counters.compile_seconds,
          counters.load_seconds, counters.blocking_compiles, counters.background_compiles,
          counters.remote_hits};
}

Buffer Runtime::allocate(std::size_t bytes) {
  return state_->backend->allocate(bytes);
}

Tensor Runtime::empty(const TensorType& type) {
  TensorType checked = checked_type(type);
  Buffer buffer = allocate(checked.span_bytes());
  return {std::move(buffer), std::move(checked)};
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
