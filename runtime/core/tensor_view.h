#pragma once

#include <algorithm>
#include <cstdint>

#include <kiln/tensor.h>

#include "runtime/core/backend.h"

namespace kiln {

/// What a Tensor points to. Its keys are computed once, so that a launch need only compare a few words.
struct detail::TensorView {
  /// Whether their ranges overlap. Their bytes still may not.
  bool meets(const TensorView& other) const {
    return other.begin < end && begin < other.end && storage.root == other.storage.root;
  }
  /// Whether a view of that type at `other_begin`, in the same memory, has each element in the same place.
  bool has_the_elements_of(std::uintptr_t other_begin, const TensorType& other) const {
    return begin == other_begin && size_of(type.dtype) == size_of(other.dtype) && type.dims == other.dims &&
           type.strides == other.strides;
  }

  Buffer buffer;
  TensorType type;
  std::size_t offset;
  std::uint64_t layout;  ///< From layout_key.
  /// The storage's origin plus the offset: on the CPU, the address.
  std::uintptr_t begin;
  std::uintptr_t end;
  const detail::Storage& storage;
  /// The storage's domain, or null to make a launch check it in full: if kernels may not both read and write
  /// it, or the type is quantized.
  const void* unrestricted_domain;
  detail::TaintMap& taint;  ///< The storage's.
  /// A copy of the type that can outlive the view. Null if the view fills its range.
  std::shared_ptr<const TensorType> type_with_gaps;
};

namespace detail {

/// A hash of the dtype, dims and strides.
std::uint64_t layout_key(const TensorType& type);

/// A quick test that spares most launches spread_taint.
inline bool has_taint(List<Tensor> tensors) {
  return std::ranges::any_of(tensors, [](const Tensor& tensor) { return !view_of(tensor).taint.is_empty(); });
}

}  // namespace detail
}  // namespace kiln
