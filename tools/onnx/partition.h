// Groups a network's nodes into the largest subgraphs that can each run in one go.
#pragma once

#include "tools/onnx/network.h"

namespace kiln::importer {

/// The nodes that must run, in order: those that the outputs depend on.
std::vector<int> live_nodes(const Network& network);

/// Each group is one node that is left out, or connected nodes that no path leaves and comes back to.
/// A group comes after those that it reads from, and lists its nodes in order.
std::vector<std::vector<int>> partition(const Network& network);

}  // namespace kiln::importer
