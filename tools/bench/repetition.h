// The reference is too slow for a whole layer of a model. So the largest input repeats a few images, rows or
// columns, the reference computes only those, and every element of the outputs is still checked.
#pragma once

#include <vector>

#include <kiln/descriptor.h>

#include "runtime/reference/array.h"

namespace kiln::tools {

/// The descriptor with one axis of its largest input cut to a prime, if it has products or windows and each
/// step along that axis gives its own part of the outputs. Otherwise it is the descriptor itself.
Descriptor one_period(const Descriptor& descriptor);

/// Repeats the array along the one axis, if any, at which `dims` differ from its own.
reference::Array repeated(reference::Array period, const reference::Dims& dims);

}  // namespace kiln::tools
