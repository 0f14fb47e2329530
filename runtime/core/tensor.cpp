#include <kiln/tensor.h>

#include <algorithm>
#include <array>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "generator/base/fail.h"
#include "generator/layout/tensor_type.h"
#include "runtime/core/backend.h"
#include "runtime/core/tensor_view.h"

namespace kiln {
namespace {

/// make_shared saves an allocation, but some compilers let it make only classes that have a constructor.
struct SharedView : detail::TensorView {
  template <typename... Members>
  explicit SharedView(Members&&... members) : TensorView{std::forward<Members>(members)...} {}
};

/// A view fills its range if no stride is longer than what the shorter strides cover.
bool has_gaps(const TensorType& type) {
  for (std::size_t axis = 0; axis < type.strides.size(); ++axis) {
    std::int64_t covered = 1;
    for (std::size_t inner = 0; inner < type.strides.size(); ++inner) {
      if (type.strides[inner] < type.strides[axis]) covered += type.strides[inner] * (type.dims[inner] - 1);
    }
    if (type.dims[axis] > 1 && type.strides[axis] > covered) return true;
  }
  return false;
}

}  // namespace

std::size_t Buffer::size() const noexcept {
  return storage_->size;
}

cl_mem Buffer::native() const noexcept {
  return storage_->native;
}

void* Buffer::data() const noexcept {
  return storage_->host;
}

std::uint64_t detail::layout_key(const TensorType& type) {
  std::array<std::int64_t, 2 + 2 * max_rank> numbers{static_cast<std::int64_t>(type.dtype),
                                                     std::ssize(type.dims)};
  const auto* end = std::ranges::copy(type.strides, std::ranges::copy(type.dims, &numbers[2]).out).out;
  return XXH3_64bits(numbers.data(), (end - numbers.data()) * sizeof numbers[0]);
}

Tensor::Tensor(Buffer buffer, TensorType type, std::size_t offset) {
  type = checked_type(std::move(type));
  if ((storage_of(buffer).origin + offset) % size_of(type.dtype) != 0) {
    refuse("{} cannot start at offset {}: its address must be a multiple of the element size, {}",
           to_string(type), offset, size_of(type.dtype));
  }
  if (offset > buffer.size() || type.span_bytes() > buffer.size() - offset) {
    refuse("the buffer is too small: {} needs {} bytes at offset {}, and the buffer has {}", to_string(type),
           type.span_bytes(), offset, buffer.size());
  }
  const detail::Storage& storage = storage_of(buffer);
  const std::uint64_t layout = detail::layout_key(type);
  const std::uintptr_t begin = storage.origin + offset;
  const std::uintptr_t end = begin + type.span_bytes();
  const bool is_plain = storage.kernels_may_read && storage.kernels_may_write && !type.quantization;
  const void* domain = is_plain ? storage.domain : nullptr;
  auto type_with_gaps = begin != end && has_gaps(type) ? std::make_shared<const TensorType>(type) : nullptr;
  view_ = std::make_shared<SharedView>(std::move(buffer), std::move(type), offset, layout, begin, end,
                                       storage, domain, *storage.taint, std::move(type_with_gaps));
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
