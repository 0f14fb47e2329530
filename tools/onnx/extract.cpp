#include <algorithm>
#include <unordered_map>

#include "generator/base/fail.h"
#include "generator/descriptor/state.h"
#include "generator/json/spelling.h"
#include "runtime/model/onnx/file/reader.h"
#include "runtime/model/onnx/partition.h"
#include "tools/onnx/foreign_shapes.h"
#include "tools/onnx/graph_limits.h"
#include "tools/onnx/onnx.h"
#include "tools/onnx/subgraph.h"

namespace kiln::importer {
namespace {

std::vector<TensorUse> uses_of(const std::shared_ptr<Network>& network, const Values& ids) {
  std::vector<TensorUse> uses;
  for (const ValueId id : ids) {
    const Value& value = network->values[id];
    TensorUse& use = uses.emplace_back(TensorUse{id, value.name, value.source, {}, {}});
    if (!value.shape || !find_dtype(value.shape->element)) continue;
    use.type = written({dtype_of(value.shape->element), value.shape->dims});
    if (value.source == Source::formulas) use.formulas = value.formulas;
    if (value.source == Source::constant)
      use.fold = [network, id] { return NpyArray{network->type(id), network->bytes(id)}; };
  }
  return uses;
}

/// Whether each value is an output of the model, or is read outside the group that computes it.
std::vector<bool> escaping_values(const Network& network, const std::vector<std::vector<int>>& groups) {
  std::vector<bool> escapes(network.values.size());
  for (const ValueId id : network.outputs) escapes[id] = true;
  for (const std::vector<int>& group : groups) {
    for (const int node : group) {
      for (const ValueId id : network.nodes[node].inputs) {
        if (!std::ranges::binary_search(group, network.values[id].node)) escapes[id] = true;
      }
    }
  }
  return escapes;
}

std::vector<PartitionNode> links_of(const Network& network) {
  std::vector<PartitionNode> links(network.nodes.size(), {.is_needed = false});
  for (const int node : network.live_nodes()) {
    links[node] = {.is_left_out = network.nodes[node].fate == Fate::left_out};
    for (const ValueId id : network.nodes[node].inputs) {
      if (const int producer = network.producer_of(id); producer >= 0)
        links[node].producers.push_back(producer);
    }
  }
  return links;
}

Extraction extract_network(const std::shared_ptr<Network>& network) {
  const std::vector<std::vector<int>> groups = cut_to_limits(*network, partition(links_of(*network)));
  const std::vector<bool> escapes = escaping_values(*network, groups);
  Extraction extraction;
  std::unordered_map<std::string, std::size_t> places;
  for (const std::vector<int>& group : groups) {
    Stage& stage = extraction.stages.emplace_back();
    Values outputs;
    for (const int node : group) {
      stage.nodes.push_back(network->nodes[node].name);
      stage.ops.push_back(network->nodes[node].op);
      for (const ValueId id : network->nodes[node].outputs) {
        if (escapes[id] && !network->values[id].is_folded()) outputs.push_back(id);
      }
    }
    const NetworkNode& first = network->nodes[group.front()];
    if (first.fate == Fate::left_out) {
      stage.reason = first.reason;
      stage.inputs = uses_of(network, first.inputs);
      stage.outputs = uses_of(network, first.outputs);
      continue;
    }
    with_context(fmt::format("the subgraph from {}", first.label), [&] {
      const BuiltGraph graph = build_graph(*network, group, outputs);
      const Descriptor descriptor = describe(graph.spec);
      const auto [place, is_new] = places.emplace(anonymous(descriptor).json(), extraction.subgraphs.size());
      if (is_new) extraction.subgraphs.push_back({descriptor, spell_for_people(graph.spec)});
      stage.subgraph = place->second;
      stage.inputs = uses_of(network, graph.inputs);
      stage.outputs = uses_of(network, outputs);
    });
  }
  extraction.outputs = uses_of(network, network->outputs);
  extraction.folded_nodes = std::ranges::count(network->nodes, Fate::folded, &NetworkNode::fate);
  extraction.conditions = network->conditions();
  extraction.warnings = network->warnings;
  return extraction;
}

}  // namespace

Extraction extract(const std::string& path, const Sizes& dims) {
  return with_context(path, [&] {
    const OnnxModel model = read_model(path);
    const ModelGraph& graph = model.graph;
    const NamedDims named(graph.inputs, NamedDims::fixed_by(graph, dims));
    const std::vector<GivenInput> inputs = shapes_of(graph.inputs, named);
    Extraction extraction =
        extract_network(std::make_shared<Network>(import_graph(graph, inputs, named, {infer_foreign})));
    extraction.names = named.names();
    return extraction;
  });
}

}  // namespace kiln::importer
