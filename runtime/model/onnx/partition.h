// Groups a model's nodes into the largest subgraphs that can each run in one go.
#pragma once

#include <vector>

namespace kiln::importer {

struct PartitionNode {
  /// The earlier nodes that it reads from.
  std::vector<int> producers = {};
  bool is_left_out = false;
  bool is_needed = true;
};

/// Each group is one node that is left out, or connected nodes that no path leaves and comes back to.
/// A group comes after those that it reads from, and lists its nodes in order.
std::vector<std::vector<int>> partition(const std::vector<PartitionNode>& nodes);

}  // namespace kiln::importer
