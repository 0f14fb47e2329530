// Copies between dense arrays on the host and tensors, which may be strided.
#include <cstring>
#include <utility>

#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "runtime/core/runtime_state.h"
#include "runtime/core/tensor_view.h"

namespace kiln {
namespace {

/// Calls `copy(offset in the view, offset in the dense array, bytes)` for each contiguous run.
template <typename Copy>
void for_each_run(const TensorType& type, Copy copy) {
  const std::size_t size = size_of(type.dtype);
  const bool rows_are_dense = type.strides.back() == 1;
  const std::size_t axes = type.dims.size() - (rows_are_dense ? 1 : 0);
  const std::size_t run = size * (rows_are_dense ? type.dims.back() : 1);
  std::vector<std::int64_t> index(axes);
  std::size_t offset = 0;
  for (std::size_t dense = 0; dense < size * type.element_count(); dense += run) {
    copy(offset * size, dense, run);
    for (std::size_t axis = axes; axis-- > 0;) {
      offset += type.strides[axis];
      if (++index[axis] < type.dims[axis]) break;
      offset -= type.strides[axis] * std::exchange(index[axis], 0);
    }
  }
}

/// Returns whether there is anything to copy.
bool check_transfer(const detail::Backend& backend, const Tensor& tensor, const void* host,
                    std::size_t bytes) {
  const std::size_t needed = tensor.type().element_count() * size_of(tensor.type().dtype);
  if (bytes != needed)
    refuse("{} takes {} bytes on the host, not {}", to_string(tensor.type()), needed, bytes);
  if (bytes == 0) return false;
  if (host == nullptr) refuse("the host pointer is null");
  if (storage_of(tensor.buffer()).domain != backend.domain())
    refuse("the tensor belongs to another runtime's context");
  return true;
}

}  // namespace

void Runtime::check_element(DType dtype, std::size_t bytes, bool is_floating) {
  // Bytes stand for anything, and 16-bit floats have no standard C++ type.
  if (bytes == 1 || (bytes == size_of(dtype) && (is_floating == is_float(dtype) || bytes == 2))) return;
  refuse("wrong dtype: the tensor is {}, and the vector holds {}-bit {}", name_of(dtype), 8 * bytes,
         is_floating ? "floats" : "integers");
}

void Runtime::write(const Tensor& tensor, const void* host, std::size_t bytes) {
  detail::Backend& backend = *state_->backend;
  const TensorType& type = tensor.type();
  if (!check_transfer(backend, tensor, host, bytes)) return;
  view_of(tensor).holds_result = false;
  backend.keep_order();
  if (type.strides.empty()) return backend.write(storage_of(tensor.buffer()), tensor.offset(), host, bytes);
  backend.map(storage_of(tensor.buffer()), tensor.offset(), type.span_bytes(), true, [&](std::byte* view) {
    for_each_run(type, [&](std::size_t at, std::size_t dense, std::size_t run) {
      std::memmove(view + at, static_cast<const std::byte*>(host) + dense, run);
    });
  });
}

void Runtime::read(const Tensor& tensor, void* host, std::size_t bytes) {
  detail::Backend& backend = *state_->backend;
  const TensorType& type = tensor.type();
  const bool has_bytes = check_transfer(backend, tensor, host, bytes);
  if (view_of(tensor).holds_result) tensor.ready().wait();
  if (!has_bytes) return;
  backend.keep_order();
  if (type.strides.empty()) return backend.read(storage_of(tensor.buffer()), tensor.offset(), host, bytes);
  backend.map(storage_of(tensor.buffer()), tensor.offset(), type.span_bytes(), false,
              [&](const std::byte* view) {
                for_each_run(type, [&](std::size_t at, std::size_t dense, std::size_t run) {
                  std::memmove(static_cast<std::byte*>(host) + dense, view + at, run);
                });
              });
}

}  // namespace kiln
