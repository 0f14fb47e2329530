#include "runtime/core/strided_copy.h"

#include <cstring>

namespace kiln::detail {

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
