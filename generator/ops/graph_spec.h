#pragma once

#include "generator/ops/op_spec.h"

namespace kiln {

inline constexpr std::string_view graph_type = "graph";
inline constexpr std::size_t max_graph_nodes = 100'000;

/// What a descriptor says, before its ops are checked. A value is known by its position in `names`.
struct GraphSpec {
  struct Input {
    int value;
    ValueType type;
  };
  struct Node {
    OpSpec op;
    std::vector<int> inputs;
    std::vector<int> outputs;
    /// These two are as the user gave them, for messages and drawings.
    std::string name = {};
    std::size_t position = 0;

    /// Its type, and its name if it has one.
    std::string title() const;
  };
  struct Output {
    int value;
    TensorSpec request = {};
  };

  /// A single op, which reads all the inputs. Its own requests stand for the graph's outputs.
  static GraphSpec of(OpSpec op, std::vector<ValueType> types);

  /// Returns the new value.
  int add_value(std::string name);
  std::string label_of(const Node& node) const;
  /// Drops the outputs' dims, which must be inferred again after a change to any extent.
  void forget_output_dims();

  std::vector<std::string> names;
  std::vector<Input> inputs;
  /// Each comes after those that it reads.
  std::vector<Node> nodes;
  std::vector<Output> outputs;
  bool is_single_op = false;
};

/// For example `node 2 (softmax making "y")`. `output` is the name of its first, or null.
std::string node_label(std::size_t position, std::string_view type, std::string_view name,
                       const std::string* output);

/// Passes the inputs' dims to `visit`, and then each list of a node that may hold formulas.
template <typename Spec>
void for_all_extents(Spec& graph, const auto& visit) {
  for (auto& input : graph.inputs) visit(input.type.dims);
  for (auto& node : graph.nodes) for_each_extents(node.op, visit);
}

}  // namespace kiln
