#pragma once

#include <string>
#include <vector>

#include "generator/generate.h"

namespace kiln {

/// For each part of an op, its kernels and their grids, without names and comments. Under the default
/// schedules, equal regions have equal texts, wherever they lie in whichever graph. A part with no launch has
/// an empty one.
std::vector<std::string> code_by_part(const Generated& generated);

}  // namespace kiln
