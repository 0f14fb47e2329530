#include <kiln/tensor.h>

#include "generator/fail.h"
#include "generator/layout/tensor_type.h"
#include "runtime/backend.h"

namespace kiln {

std::size_t Buffer::size() const noexcept {
  return storage_->size;
}

cl_mem Buffer::native() const noexcept {
  return storage_->native;
}

struct Tensor::View {
  Buffer buffer;
  TensorType type;
  std::size_t offset;
};

Tensor::Tensor(Buffer buffer, TensorType type, std::size_t offset) {
  type = checked_type(std::move(type));
  if ((buffer.storage().origin + offset) % size_of(type.dtype) != 0) {
    refuse("{} cannot start at offset {}: its address must be a multiple of the element size, {}",
           to_string(type), offset, size_of(type.dtype));
  }
  if (offset > buffer.size() || type.span_bytes() > buffer.size() - offset) {
    refuse("the buffer is too small: {} needs {} bytes at offset {}, and the buffer has {}", to_string(type),
           type.span_bytes(), offset, buffer.size());
  }
  view_ = std::make_shared<const View>(View{std::move(buffer), std::move(type), offset});
}

const Buffer& Tensor::buffer() const noexcept {
  return view_->buffer;
}

const TensorType& Tensor::type() const noexcept {
  return view_->type;
}

std::size_t Tensor::offset() const noexcept {
  return view_->offset;
}

}  // namespace kiln
