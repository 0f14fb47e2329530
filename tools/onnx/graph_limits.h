// Keeps subgraphs within a graph's limits on inputs, outputs, nodes and names.
#pragma once

#include "runtime/model/onnx/network.h"

namespace kiln::importer {

/// Cuts each group that is too large into runs of its nodes. The order of all nodes stays.
std::vector<std::vector<int>> cut_to_limits(Network& network, const std::vector<std::vector<int>>& groups);

}  // namespace kiln::importer
