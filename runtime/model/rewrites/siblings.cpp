#include <algorithm>

#include "generator/base/arithmetic.h"
#include "runtime/model/rewrites/rewrites.h"

namespace kiln::model {
namespace {

/// A product with a matrix of weights, and the addition of its bias if it has one.
struct Sibling {
  const Node* product;
  const Node* addition = nullptr;
  std::optional<ValueId> bias = {};

  ValueId result() const { return (addition != nullptr ? addition : product)->outputs[0]; }
};

std::optional<Sibling> as_sibling(const Graph& graph, const Node& node) {
  if (!node.is("matmul") || graph.is_constant(node.inputs[0]) || graph.dims(node.inputs[1]).size() != 2 ||
      !graph.is_private_weight(node.inputs[1]))
    return std::nullopt;
  Sibling sibling{&node};
  if (const Node* next = graph.only_reader(node.outputs[0]); next != nullptr && next->is("add")) {
    const ValueId other = next->inputs[next->inputs[0] == node.outputs[0] ? 1 : 0];
    if (graph.is_constant(other) && graph.dims(other) == Extents{graph.dims(node.inputs[1])[1]})
      sibling = {&node, next, other};
  }
  // Work that follows a product of its own is done as that is stored, which a share of a product loses.
  const auto only_moves = [&](NodeId reader) { return reader >= 0 && graph.nodes[reader].is_view(); };
  return std::ranges::all_of(graph.values[sibling.result()].readers, only_moves) ? std::optional(sibling)
                                                                                 : std::nullopt;
}

void join(Graph& graph, const std::vector<Sibling>& siblings) {
  graph.start_replacing(*siblings[0].product);
  Values weights;
  Values biases;
  Extents widths;
  for (const Sibling& sibling : siblings) {
    if (!weights.empty()) graph.join_origins(*sibling.product);
    if (sibling.addition != nullptr) graph.join_origins(*sibling.addition);
    widths.push_back(graph.dims(weights.emplace_back(sibling.product->inputs[1]))[1]);
    biases.push_back(sibling.bias ? *sibling.bias
                                  : graph.filled({graph.dtype(weights[0]), {widths.back()}}, 0.0));
  }
  const OpSpec concat = OpSpec("concat").with("axis", std::int64_t{-1});
  const ValueId matrix = graph.apply(concat, weights);
  if (!graph.is_constant(matrix)) return;
  ValueId joined = graph.apply("matmul", {siblings[0].product->inputs[0], matrix});
  if (std::ranges::any_of(siblings, [](const Sibling& sibling) { return sibling.bias.has_value(); }))
    joined = graph.apply("add", {joined, graph.apply(concat, biases)});
  graph.start_replacing({"identity", {}, {}, {}, siblings[0].product->rank});
  const Values shares =
      graph.apply_many(OpSpec("split").with("axis", std::int64_t{-1}).with("sizes", widths), {joined});
  for (std::size_t i = 0; i < shares.size(); ++i) graph.replace(siblings[i].result(), shares[i]);
}

}  // namespace

void join_sibling_products(Graph& graph) {
  constexpr std::size_t most_joined = 16;
  std::map<ValueId, std::vector<std::vector<Sibling>>> by_input;
  for (const NodeId id : graph.order) {
    const std::optional<Sibling> sibling = as_sibling(graph, graph.nodes[id]);
    if (!sibling) continue;
    std::vector<std::vector<Sibling>>& sets = by_input[sibling->product->inputs[0]];
    if (sets.empty() || sets.back().size() == most_joined) sets.emplace_back();
    sets.back().push_back(*sibling);
  }
  for (const auto& [input, sets] : by_input) {
    for (const std::vector<Sibling>& siblings : sets) {
      if (siblings.size() > 1) join(graph, siblings);
    }
  }
  graph.tidy();
}

}  // namespace kiln::model
