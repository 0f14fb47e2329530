// One row times matrices, as in a step of decoding.
#pragma once

#include <optional>
#include <vector>

#include "generator/ir/levels.h"

namespace kiln::ir {

/// Its region has fixed extents, and stores only what follows from its sums.
struct RowProduct {
  struct Sum {
    NodeId sum = 0;
    NodeId row = 0;  ///< The factor that all outputs share.
    NodeId weight = 0;
    std::optional<Levels> levels = {};
  };

  std::vector<Sum> sums;
  /// The reductions that are the same for all outputs, such as those of a norm over the row.
  std::vector<NodeId> preludes = {};
};

/// Takes a normalized region. Each matrix must lie densely along the depth.
std::optional<RowProduct> as_row_product(const Region& region);

}  // namespace kiln::ir
