#include "tools/onnx/graph_limits.h"

#include <span>
#include <unordered_set>

#include "generator/descriptor/binder.h"
#include "tools/onnx/subgraph.h"

namespace kiln::importer {
namespace {

/// For each value, how often the nodes and the model's outputs read it.
std::vector<int> count_reads(const Network& network, const std::vector<std::vector<int>>& groups) {
  std::vector<int> reads(network.values.size());
  for (const ValueId id : network.outputs) ++reads[id];
  for (const std::vector<int>& group : groups) {
    for (const int node : group) {
      for (const ValueId id : network.nodes[node].inputs) ++reads[id];
    }
  }
  return reads;
}

/// How many of the first nodes make the largest graph within the limits. A single node always does.
std::size_t longest_run(Network& network, std::span<const int> nodes, const std::vector<int>& reads) {
  std::unordered_set<ValueId> defined;
  std::unordered_map<ValueId, int> reads_outside;  // Its keys are the graph's outputs.
  Names names;
  std::size_t inputs = 0;
  std::size_t graph_nodes = 0;
  std::size_t longest = 1;
  for (std::size_t length = 1; length <= nodes.size(); ++length) {
    const NetworkNode& node = network.nodes[nodes[length - 1]];
    for (int step = node.first_step; step < node.end_step; ++step) {
      for (const ValueId id : network.steps[step].inputs) {
        if (!defined.insert(id).second) continue;
        note_names(network.values[id], names);
        if (network.values[id].source == Source::formulas) {
          graph_nodes += most_nodes_of_value;
        } else {
          ++(network.repeated_number(id) ? graph_nodes : inputs);
        }
      }
      names.insert(network.steps[step].names.begin(), network.steps[step].names.end());
      defined.insert(network.steps[step].outputs.begin(), network.steps[step].outputs.end());
      ++graph_nodes;
    }
    // Each name may need an input of its own.
    if (inputs + names.size() > max_tensors || graph_nodes > max_graph_nodes || names.size() > max_names)
      break;
    for (const ValueId id : node.inputs) {
      const auto output = reads_outside.find(id);
      if (output != reads_outside.end() && --output->second == 0) reads_outside.erase(output);
    }
    for (const ValueId id : node.outputs) {
      if (reads[id] > 0 && !network.values[id].is_folded()) reads_outside[id] = reads[id];
    }
    if (reads_outside.size() <= max_tensors) longest = length;
  }
  return longest;
}

}  // namespace

std::vector<std::vector<int>> cut_to_limits(Network& network, const std::vector<std::vector<int>>& groups) {
  const std::vector<int> reads = count_reads(network, groups);
  std::vector<std::vector<int>> runs;
  for (const std::vector<int>& group : groups) {
    for (std::span<const int> rest = group; !rest.empty(); rest = rest.subspan(runs.back().size())) {
      const std::span<const int> run = rest.first(longest_run(network, rest, reads));
      runs.emplace_back(run.begin(), run.end());
    }
  }
  return runs;
}

}  // namespace kiln::importer
