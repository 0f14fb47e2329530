// Which of a graph's nodes Kiln takes.
#pragma once

#include "runtime/model/onnx/model_graph.h"

namespace kiln::provider {

struct Terms {
  /// Without it, Kiln takes every op that it knows, whatever that costs.
  bool has_fallback = true;
  /// Whether tensors must travel to reach Kiln.
  bool has_transfers = false;
  /// Whether it is the body of a loop or a branch.
  bool is_nested = false;
};

struct Capability {
  /// The positions of each subgraph's nodes.
  std::vector<std::vector<int>> subgraphs;
  /// For each node, why it is left to others. Empty if it is not.
  std::vector<std::string> reasons;
};

/// The graph is as read_graph gives it. `reasons` has those of the nodes that are out of the question.
Capability find_capability(const importer::ModelGraph& graph, std::vector<std::string> reasons,
                           const Terms& terms);

}  // namespace kiln::provider
