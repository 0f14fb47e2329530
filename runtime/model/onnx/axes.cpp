#include "runtime/model/onnx/axes.h"

#include "generator/base/fail.h"

namespace kiln::importer {

void check_rank(std::size_t rank) {
  if (rank > max_rank) fail(ErrorCode::unsupported, "rank {} is over the limit of {}", rank, max_rank);
}

std::int64_t wrap_axis(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) refuse("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + count : axis;
}

Dims axes_between(std::int64_t first, std::size_t end) {
  Dims axes;
  for (std::int64_t axis = first; std::cmp_less(axis, end); ++axis) axes.push_back(axis);
  return axes;
}

Extent extent_of(const Extents& dims, std::size_t first, std::size_t end) {
  return with_context(fmt::format("the dims [{}]", fmt::join(dims, ", ")), [&] {
    Extent product = 1;
    for (std::size_t axis = first; axis < end; ++axis) product *= dims[axis];
    return product;
  });
}

}  // namespace kiln::importer
