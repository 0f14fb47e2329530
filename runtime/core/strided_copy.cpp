#include "runtime/core/strided_copy.h"

#include <cstring>
#include <utility>
#include <vector>

namespace kiln::detail {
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

}  // namespace

void copy_to_strided(const TensorType& type, std::byte* strided, const std::byte* dense) {
  for_each_run(type, [&](std::size_t at, std::size_t dense_at, std::size_t bytes) {
    std::memcpy(strided + at, dense + dense_at, bytes);
  });
}

void copy_from_strided(const TensorType& type, const std::byte* strided, std::byte* dense) {
  for_each_run(type, [&](std::size_t at, std::size_t dense_at, std::size_t bytes) {
    std::memcpy(dense + dense_at, strided + at, bytes);
  });
}

}  // namespace kiln::detail
