// Stored tensors of int4 and uint4, which Kiln reads as bytes.
#pragma once

#include "runtime/model/onnx/ops/expression.h"

namespace kiln::importer {

/// An input's bytes, with two levels of its last axis in each. Those of int4 are raised by 8, which makes 8
/// their zero. With `turns`, a matrix is transposed first. Nothing if the extents that are paired are odd.
std::optional<Expression> level_pairs(Translation& t, std::size_t position, bool turns = false);
/// The same levels as a u8 each.
Expression single_levels(Translation& t, std::size_t position);
/// The level that stands for 0 in such an input.
std::int64_t zero_level(Translation& t, std::size_t position);
/// Input 0's as the packed zero points of blocks with these scales. Nothing where that is the default.
std::optional<Expression> common_zero_points(Translation& t, Expression scales);

}  // namespace kiln::importer
