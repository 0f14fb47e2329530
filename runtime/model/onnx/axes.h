#pragma once

#include "runtime/model/onnx/model_graph.h"

namespace kiln::importer {

/// Refuses as unsupported a rank above Kiln's limit, which ONNX does not have.
void check_rank(std::size_t rank);
/// Counts a negative axis from the end, and refuses one out of range.
std::int64_t wrap_axis(std::int64_t axis, std::size_t rank);
/// first, first + 1, ..., end - 1.
Dims axes_between(std::int64_t first, std::size_t end);
/// The product of the extents from `first` up to `end`.
Extent extent_of(const Extents& dims, std::size_t first, std::size_t end);

}  // namespace kiln::importer
