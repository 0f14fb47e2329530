// Where the host and the caller's own commands meet a tensor.
#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "runtime/core/index_checks.h"
#include "runtime/core/runtime_state.h"
#include "runtime/core/strided_copy.h"
#include "runtime/core/tensor_view.h"

namespace kiln {
namespace {

/// Returns whether the tensor has any elements.
bool check_domain(const detail::Backend& backend, const detail::TensorView& view) {
  if (view.begin == view.end) return false;
  if (view.storage.domain != backend.domain()) refuse("the tensor belongs to another runtime's context");
  return true;
}

/// Returns whether there is anything to copy.
bool check_transfer(const detail::Backend& backend, const Tensor& tensor, const void* host,
                    std::size_t bytes) {
  const std::size_t needed = detail::dense_bytes(tensor.type());
  if (bytes != needed)
    refuse("{} takes {} bytes on the host, not {}", to_string(tensor.type()), needed, bytes);
  if (bytes > 0 && host == nullptr) refuse("the host pointer is null");
  return check_domain(backend, view_of(tensor));
}

Event pending_on(detail::Backend& backend, const Tensor& tensor, bool with_readers) {
  const detail::TensorView& view = view_of(tensor);
  // An empty result has no bytes to carry its op's bad index.
  if (!check_domain(backend, view)) return tensor.ready();
  const Event checks = view.taint.checks_of(view);
  return detail::with_checks(backend.pending(view, with_readers), checks);
}

}  // namespace

void Runtime::check_element(DType dtype, std::size_t bytes, bool is_floating) {
  // A vector of bytes suits any dtype, and 16-bit floats have no standard C++ type.
  if (bytes == 1 || (bytes == size_of(dtype) && (is_floating == is_float(dtype) || bytes == 2))) return;
  refuse("wrong dtype: the tensor is {}, and the vector holds {}-bit {}", name_of(dtype), 8 * bytes,
         is_floating ? "floats" : "integers");
}

void Runtime::write(const Tensor& tensor, const void* host, std::size_t bytes) {
  detail::Backend& backend = *state_->backend;
  if (!check_transfer(backend, tensor, host, bytes)) return;
  const detail::TensorView& view = view_of(tensor);
  const Event checks = view.taint.checks_of(view);
  backend.keep_order();
  backend.write(view, static_cast<const std::byte*>(host));
  // With the verdicts known, the note can follow a strided view exactly.
  try {
    detail::report_checks(checks);
  } catch (const IndexError&) {  // NOLINT(bugprone-empty-catch): it concerns values that are gone.
  }
  view.taint.overwrite(view, {});
}

void Runtime::read(const Tensor& tensor, void* host, std::size_t bytes) {
  detail::Backend& backend = *state_->backend;
  if (!check_transfer(backend, tensor, host, bytes)) return tensor.ready().wait();
  const detail::TensorView& view = view_of(tensor);
  const Event checks = view.taint.checks_of(view);
  backend.keep_order();
  backend.read(view, static_cast<std::byte*>(host));
  // The read has waited for the values, and so for every launch that they depend on.
  detail::report_checks(checks);
}

Event Runtime::pending_writes(const Tensor& tensor) {
  return pending_on(*state_->backend, tensor, false);
}

Event Runtime::pending_uses(const Tensor& tensor) {
  return pending_on(*state_->backend, tensor, true);
}

void Runtime::check(const Tensor& tensor) {
  const detail::TensorView& view = view_of(tensor);
  const Event checks = check_domain(*state_->backend, view) ? view.taint.checks_of(view) : tensor.ready();
  if (detail::may_have_bad_index(checks)) pending_writes(tensor).wait();
}

void Runtime::mark_written(const Tensor& tensor, const Event& write) {
  const detail::TensorView& view = view_of(tensor);
  if (!check_domain(*state_->backend, view)) return;
  state_->backend->add_pending_write(view, write);
  view.taint.overwrite(view, {});
}

}  // namespace kiln
