#pragma once

#include <optional>
#include <vector>

#include "generator/ir/ir.h"

namespace kiln::ir {

/// Regions without guarded loads that together do what this one does. It has no names. Its loops are cut into
/// an inside and margins, in each of which the guards are settled, and so are indices that follow the loops.
std::vector<Region> cut_at_bounds(Region region);

/// A box of a region's steps in which its guards and computed indices are settled.
struct Inside {
  /// It has the same loops, and is right from the `first` to the `end` of each.
  Region region;
  std::vector<std::int64_t> first;
  std::vector<std::int64_t> end;
};
/// Nothing if the region has names, or no bounds.
std::optional<Inside> inside_of(const Region& region);

/// Does away with guards in a slower way, which needs no cuts. Where a guard does not hold, the load reads
/// its buffer's first element instead, and that is thrown away.
void look_up_guarded_loads(Region& region);

}  // namespace kiln::ir
