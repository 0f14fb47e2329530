// Small changes to a region that keep its body in order.
#pragma once

#include <vector>

#include "generator/ir/ir.h"

namespace kiln::ir {

/// Adds `factor` times `term`, which has the same loops.
void add_scaled(Access& sum, const Access& term, const Extent& factor);

NodeId append_node(Region& region, Node node);
/// Appends `nodes`, which read only each other.
void append_nodes(Region& region, std::vector<Node> nodes);

// These two return each node's new number.
inline constexpr NodeId dropped = -1;
/// Drops the nodes that no store or report needs.
std::vector<NodeId> drop_unused_nodes(Region& region);
/// Keeps one of each set of equal nodes. The region must not requantize.
std::vector<NodeId> share_equal_nodes(Region& region);

/// No access moves with the new loop.
void add_outermost_loop(Region& region, const Loop& loop = {});

}  // namespace kiln::ir
