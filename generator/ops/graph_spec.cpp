#include "generator/ops/graph_spec.h"

#include "generator/base/arithmetic.h"
#include "generator/base/names.h"

namespace kiln {
namespace {

std::string node_title(std::string_view type, std::string_view name) {
  return name.empty() ? excerpt(type) : fmt::format("{} \"{}\"", excerpt(type), excerpt(name));
}

}  // namespace

std::string GraphSpec::Node::title() const {
  return node_title(op.type(), name);
}

GraphSpec GraphSpec::of(OpSpec op, std::vector<ValueType> types) {
  GraphSpec graph;
  graph.is_single_op = true;
  Node& node = graph.nodes.emplace_back(Node{std::move(op), {}, {}});
  for (ValueType& type : types) {
    node.inputs.push_back(graph.add_value(fmt::format("input {}", node.inputs.size())));
    graph.inputs.push_back({node.inputs.back(), std::move(type)});
  }
  return graph;
}

int GraphSpec::add_value(std::string name) {
  names.push_back(std::move(name));
  return count_of(names) - 1;
}

std::string GraphSpec::label_of(const Node& node) const {
  return node_label(node.position, node.op.type(), node.name,
                    node.outputs.empty() ? nullptr : &names[node.outputs[0]]);
}

void GraphSpec::forget_output_dims() {
  for (Output& output : outputs) output.request.dims.reset();
  for (Node& node : nodes) {
    for (TensorSpec& request : node.op.outputs) request.dims.reset();
  }
}

std::string node_label(std::size_t position, std::string_view type, std::string_view name,
                       const std::string* output) {
  return fmt::format(
      "node {} ({}{})", position, node_title(type, name),
      name.empty() && output != nullptr ? fmt::format(" making \"{}\"", excerpt(*output)) : "");
}

}  // namespace kiln
