#pragma once

#include <vector>

#include "generator/ir/ir.h"

namespace kiln::ir {

/// Regions without guarded loads that together do what this one does. It has no names. Its loops are cut into
/// an inside and margins, in each of which the guards are settled, and so are indices that follow the loops.
std::vector<Region> cut_at_bounds(Region region);
/// Does away with guards in a slower way, which needs no cuts. Where a guard does not hold, the load reads
/// its buffer's first element instead, and that is thrown away.
void look_up_guarded_loads(Region& region);

}  // namespace kiln::ir
