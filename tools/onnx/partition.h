// Groups a network's nodes into the largest subgraphs that can each run in one go.
#pragma once

#include "runtime/model/onnx/network.h"

namespace kiln::importer {

/// Each group is one node that is left out, or connected nodes that no path leaves and comes back to.
/// A group comes after those that it reads from, and lists its nodes in order.
std::vector<std::vector<int>> partition(const Network& network);

}  // namespace kiln::importer
