// The order of work in a region with reductions.
#pragma once

#include <vector>

#include "generator/ir/ir.h"

namespace kiln::ir {

/// One run of the reducing loops. Nodes are in rising order.
struct Sweep {
  /// The nodes outside the loops that can be computed once the sweeps before are done, and no sooner.
  /// The last has all their stores.
  std::vector<NodeId> before;
  /// The nodes inside the loops that it needs, and its stores.
  std::vector<NodeId> inside;
  /// Those among them that an earlier sweep holds for it, and those that it holds for a later one.
  std::vector<NodeId> restored;
  std::vector<NodeId> held;
  std::vector<NodeId> reductions;
};

/// The last has no reductions, and may have nothing inside. Unless `holds`, each computes all that it needs.
std::vector<Sweep> plan_sweeps(const Region& region, bool holds);

/// Whether a node outside the reducing loops serves only what is inside them.
bool is_lifted_from_sweeps(const Region& region, NodeId node);

}  // namespace kiln::ir
