// Copies on the host between a dense array and memory that is laid out as a strided type says.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include <kiln/types.h>

namespace kiln::detail {

/// Calls `visit(offset in the view, offset in the dense array, bytes)` for each run of a strided type.
template <typename Visit>
void for_each_run(const TensorType& type, Visit visit) {
  const std::size_t size = size_of(type.dtype);
  const bool rows_are_dense = type.strides.back() == 1;
  const std::size_t axes = type.dims.size() - (rows_are_dense ? 1 : 0);
  const std::size_t run = size * (rows_are_dense ? type.dims.back() : 1);
  std::vector<std::int64_t> index(axes);
  std::size_t offset = 0;
  for (std::size_t dense = 0; dense < size * type.element_count(); dense += run) {
    visit(offset * size, dense, run);
    for (std::size_t axis = axes; axis-- > 0;) {
      offset += type.strides[axis];
      if (++index[axis] < type.dims[axis]) break;
      offset -= type.strides[axis] * std::exchange(index[axis], 0);
    }
  }
}

/// Where elements share a place, the last one stays. The two ranges must not overlap.
void copy_to_strided(const TensorType& type, std::byte* strided, const std::byte* dense);
void copy_from_strided(const TensorType& type, const std::byte* strided, std::byte* dense);

inline std::size_t dense_bytes(const TensorType& type) {
  return type.element_count() * size_of(type.dtype);
}

}  // namespace kiln::detail
