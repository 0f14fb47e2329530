#include <algorithm>

#include "runtime/model/rewrites/rewrites.h"

namespace kiln::model {
namespace {

bool is_only_a_right_factor(const Graph& graph, ValueId id) {
  return std::ranges::all_of(graph.values[id].readers, [&](NodeId reader) {
    if (reader < 0) return false;
    const Node& node = graph.nodes[reader];
    return node.is_one_of({"matmul", "matmul_integer"}) && node.inputs[1] == id &&
           std::ranges::count(node.inputs, id) == 1;
  });
}

/// A view is left as it is: it is mostly a transpose, and else a part of a weight that others may share.
bool is_worth_packing(const Graph& graph, ValueId id) {
  const Node* producer = graph.producer(id);
  return graph.is_constant(id) && graph.dims(id).size() == 2 && graph.bytes(id) > small_constant_bytes &&
         (producer == nullptr || (!producer->is_view() && !producer->inputs.empty())) &&
         !graph.values[id].readers.empty() && is_only_a_right_factor(graph, id);
}

}  // namespace

void pack_matrices(Graph& graph) {
  const auto count = static_cast<ValueId>(graph.values.size());
  for (ValueId id = 0; id < count; ++id) {
    if (!is_worth_packing(graph, id)) continue;
    const std::vector<NodeId> readers = graph.values[id].readers;
    graph.start_replacing({"identity", {}, {}, {}, graph.nodes[readers[0]].rank});
    const ValueId packed = graph.transpose(id, {1, 0});
    graph.nodes[graph.values[packed].node].is_stored = true;
    graph.values[packed].name = graph.values[id].name;
    const ValueId matrix = graph.transpose(packed, {1, 0});
    for (const NodeId reader : readers) graph.replace_input(reader, 1, matrix);
  }
  graph.tidy();
}

}  // namespace kiln::model
