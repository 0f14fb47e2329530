#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include <kiln/types.h>

namespace kiln::python {

/// Another library's array, in a layout that the CPU back end can use where it lies.
struct HostView {
  void* data;
  TensorType type;
  bool is_writable;
};

/// Nothing if the array runs backwards or is misaligned. `strides` is null if it is dense, and else counts
/// `per_element` for each element.
template <typename Number>
std::optional<HostView> host_view(void* data, DType dtype, std::span<const Number> dims,
                                  const Number* strides, std::int64_t per_element, bool is_writable) {
  HostView view{data, {dtype, {dims.begin(), dims.end()}}, is_writable};
  if (view.type.element_count() == 0) return view;
  if (data == nullptr || reinterpret_cast<std::uintptr_t>(data) % size_of(dtype) != 0) return std::nullopt;
  bool is_dense = true;
  std::uint64_t step = per_element;
  for (std::size_t axis = dims.size(); strides != nullptr && axis-- > 0; step *= dims[axis])
    is_dense = is_dense && (dims[axis] == 1 || static_cast<std::uint64_t>(strides[axis]) == step);
  for (std::size_t axis = 0; !is_dense && axis < dims.size(); ++axis) {
    const std::int64_t stride = dims[axis] == 1 ? 0 : strides[axis];
    if (stride < 0 || stride % per_element != 0) return std::nullopt;
    view.type.strides.push_back(stride / per_element);
  }
  return view;
}

}  // namespace kiln::python
