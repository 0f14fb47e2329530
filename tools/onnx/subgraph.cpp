#include "tools/onnx/subgraph.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "generator/base/fail.h"
#include "generator/json/spelling.h"
#include "runtime/model/graph.h"

namespace kiln::importer {
namespace {

void add_graph_node(GraphSpec& graph, OpSpec op, std::vector<int> inputs, std::vector<int> outputs,
                    const std::string& name = "") {
  graph.nodes.push_back({std::move(op), std::move(inputs), std::move(outputs), name, graph.nodes.size()});
}

/// Adds the nodes that make a value from its formulas, which the graph knows as `result`.
void add_formula_nodes(Network& network, ValueId id, GraphSpec& graph, int result) {
  const Value& value = network.values[id];
  const std::vector<OpSpec> ops = network.formula_ops(id);
  std::vector<int> inputs;
  for (const OpSpec& op : ops) {
    const int output = &op == &ops.back() ? result : graph.add_value(network.unique_name(value.name));
    add_graph_node(graph, op, std::exchange(inputs, {output}), {output});
  }
}

bool stands_alone(const Network& network, const Values& inputs, const std::string& name) {
  const Extent alone = Extent::named(name);
  return std::ranges::any_of(
      inputs, [&](ValueId id) { return std::ranges::count(network.values[id].shape->dims, alone) > 0; });
}

}  // namespace

void note_names(const Value& value, Names& names) {
  if (value.shape) note_names(value.shape->dims, names);
  if (value.source == Source::formulas) note_names(value.formulas, names);
}

BuiltGraph build_graph(Network& network, const std::vector<int>& nodes, const Values& outputs) {
  BuiltGraph built;
  GraphSpec& graph = built.spec;
  std::unordered_map<ValueId, int> numbers;
  Names names;
  const auto define = [&](ValueId id) { return numbers[id] = graph.add_value(network.values[id].name); };
  const auto provide = [&](ValueId id) {
    if (const auto found = numbers.find(id); found != numbers.end()) return found->second;
    const Value& value = network.values[id];
    const int number = define(id);
    const ValueType type = with_context(json_string(value.name), [&] { return read_type(network.type(id)); });
    note_names(value, names);
    if (value.source == Source::formulas) {
      add_formula_nodes(network, id, graph, number);
    } else if (const std::optional<Scalar> element = network.repeated_number(id)) {
      add_graph_node(graph, model::constant_op(type, *element), {}, {number});
    } else {
      graph.inputs.push_back({number, type});
      built.inputs.push_back(id);
    }
    return number;
  };
  for (const int index : nodes) {
    const NetworkNode& node = network.nodes[index];
    for (int position = node.first_step; position < node.end_step; ++position) {
      const Step& step = network.steps[position];
      std::vector<int> read = step.inputs;
      std::vector<int> made = step.outputs;
      for (int& value : read) value = provide(value);
      for (int& value : made) value = define(value);
      names.insert(step.names.begin(), step.names.end());
      add_graph_node(graph, step.op, std::move(read), std::move(made), node.name);
    }
  }
  for (const ValueId id : outputs) graph.outputs.push_back({provide(id)});
  for (const std::string& name : Names(names)) {
    if (!stands_alone(network, built.inputs, name)) provide(network.carrier_of(name));
  }
  return built;
}

}  // namespace kiln::importer
