// The EPContext nodes of a compiled model. Each holds a subgraph and the bundle of its kernels. The weights
// stay initializers that the node reads, so that ONNX Runtime stores them where it is told to.
#pragma once

#include <kiln/model.h>

#include "runtime/bindings/onnxruntime/boundary.h"
#include "runtime/model/onnx/model_graph.h"

namespace kiln::provider {

/// A graph, with the names that ONNX Runtime has for its inputs and outputs.
struct BoundGraph {
  importer::ModelGraph graph;
  /// By the graph's own names. Those that are the same may be missing.
  std::map<std::string, std::string> outer_names = {};
};

struct CompiledNode {
  BoundGraph bound;
  Precision precision = Precision::f32;
  /// Empty if it was made for the CPU back end.
  std::string_view bundle = {};
  std::shared_ptr<const std::string> content = {};
};

bool is_compiled_node(const Ort::ConstNode& node);
/// Refuses one that is damaged. Its tensors borrow from the node's graph.
CompiledNode read_compiled_node(const Ort::ConstNode& node);
/// The graph's tensors that are not initializers must still be readable.
std::string subgraph_for_node(importer::ModelGraph graph);
/// `graph` is the one that `subgraph` was made from.
Ort::Node make_compiled_node(const std::string& name, const importer::ModelGraph& graph,
                             std::string_view subgraph, Precision precision, std::string_view bundle);

std::string digest_of(std::string_view bytes);

}  // namespace kiln::provider
