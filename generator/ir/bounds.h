#pragma once

#include <vector>

#include "generator/ir/ir.h"

namespace kiln::ir {

/// Regions without guarded loads that together do what this one does. It has no names. Its loops are cut into
/// an inside and margins, in each of which the guards are settled, and so are indices that follow the loops.
std::vector<Region> cut_at_bounds(Region region);

}  // namespace kiln::ir
