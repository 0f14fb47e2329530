#pragma once

#include <kiln/descriptor.h>

namespace kiln::tools {

/// The op with a name for the first extent, or the last, of its first input that is not a gather's table, and
/// of the later inputs and the shapes that have the same.
Descriptor with_named_extent(const Descriptor& descriptor, bool is_innermost);

}  // namespace kiln::tools
