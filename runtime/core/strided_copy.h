// Copies on the host between a dense array and memory that is laid out as a strided type says.
#pragma once

#include <cstddef>

#include <kiln/types.h>

namespace kiln::detail {

/// Where elements share a place, the last one stays. The two ranges must not overlap.
void copy_to_strided(const TensorType& type, std::byte* strided, const std::byte* dense);
void copy_from_strided(const TensorType& type, const std::byte* strided, std::byte* dense);

inline std::size_t dense_bytes(const TensorType& type) {
  return type.element_count() * size_of(type.dtype);
}

}  // namespace kiln::detail
