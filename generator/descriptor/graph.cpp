#include "generator/descriptor/graph.h"

#include <algorithm>
#include <unordered_map>

#include <nlohmann/json.hpp>

#include "generator/base/arithmetic.h"
#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "generator/descriptor/sources.h"
#include "generator/descriptor/wiring.h"
#include "generator/json/blame.h"
#include "generator/json/spelling.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

std::string spell_named(int number, const TensorType& type) {
  return fmt::format(R"({{"name":"{}",{})", number, spell(type).substr(1));
}

std::string spell_names(const std::vector<int>& numbers) {
  return numbers.empty() ? "[]" : fmt::format(R"(["{}"])", fmt::join(numbers, R"(",")"));
}

class GraphReader {
 public:
  explicit GraphReader(detail::DescriptorState& state) : state_(state) {}

  void read(const Json& inputs, const Json& nodes, const Json& outputs) && {
    check_tensor_list("inputs", inputs);
    check_tensor_list("outputs", outputs);
    if (outputs.empty()) refuse("outputs must name at least one value");
    std::vector<std::string> spelled_inputs;
    for (const Json& input : inputs) {
      within(input, fmt::format("inputs[{}]", operands_.size()), [&] { read_input(input); });
      spelled_inputs.push_back(spell_named(count_of(spelled_inputs), written(operands_.back().type)));
    }
    names_in(flow_.inputs());
    wiring_.add_nodes(nodes);
    numbers_.resize(wiring_.names().size());
    std::vector<std::string> spelled_nodes;
    for (const Wiring::Node& node : wiring_.nodes())
      spelled_nodes.push_back(within(*node.object, node.label, [&] { return read_node(node); }));
    std::vector<flow::ValueId> results;
    for (const Json& output : outputs)
      results.push_back(
          within(output, fmt::format("outputs[{}]", results.size()), [&] { return read_output(output); }));
    state_.attributes = fmt::format(R"("type":"graph","inputs":[{}],"nodes":[{}])",
                                    fmt::join(spelled_inputs, ","), fmt::join(spelled_nodes, ","));
    state_.flow = std::move(flow_).finish(results, std::move(outputs_));
    for (Requirement& requirement : state_.flow.requirements)
      requirement.complaint.insert(0, wiring_.nodes()[requirement.origin].label + ": ");
    state_.reads_outputs = results.size() > 1;
  }

 private:
  /// Returns the value's number, which follows the order in which the nodes run.
  int add_value(int wired, Operand operand) {
    state_.outline.values.push_back(wiring_.names()[wired]);
    operands_.push_back(std::move(operand));
    return numbers_[wired] = count_of(operands_) - 1;
  }

  void read_input(const Json& object) {
    Fields fields(object);
    fields.require("name");
    wiring_.add_input(fields.text("name").value_or(""));
    const ValueType type = read_input_type(fields, DimOrder::outermost_first);
    numbers_.emplace_back();
    add_value(count_of(operands_), {type, flow_.input(type)});
  }

  std::string read_node(const Wiring::Node& node) {
    Fields fields(*node.object);
    const std::string type = fields.text("type").value_or("");
    if (is_same_name(type, graph_type)) refuse("a graph cannot be a node of another");
    const OpDefinition& op = find_node_op(type);
    fields.expect(op.attributes);
    fields.expect({"in", "out", "name", "output", "outputs"});
    fields.refuse_unknown_keys();
    Outline::Node outline{node.title, {}, {}};
    std::vector<Operand> inputs;
    std::string identity;
    for (const int wired : node.inputs) {
      outline.inputs.push_back(numbers_[wired]);
      inputs.push_back(operands_[numbers_[wired]]);
      identity += fmt::format("{},", inputs.back().value);
    }
    flow_.begin_node(count_of(state_.outline.nodes));
    OpContext context(op, fields, flow_, inputs, DimOrder::outermost_first);
    op.lower(context);
    if (context.outputs().size() != node.outputs.size())
      refuse("gives {} outputs, but \"out\" names {}", context.outputs().size(), node.outputs.size());

    const std::string attributes = context.spelled_as_node();
    const auto [results, is_new] = known_.try_emplace(identity + attributes, context.results());
    if (!is_new) flow_.discard_node();
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const ValueType& output = context.outputs()[i];
      if (!output.strides.empty()) refuse("a node has no strides; give them in the graph's \"outputs\"");
      outline.outputs.push_back(add_value(node.outputs[i], {output, results->second[i]}));
    }
    const Outline::Node& added = state_.outline.nodes.emplace_back(std::move(outline));
    return fmt::format(R"({{{},"in":{},"out":{}}})", attributes, spell_names(added.inputs),
                       spell_names(added.outputs));
  }

  flow::ValueId read_output(const Json& output) {
    if (!output.is_string() && !output.is_object()) refuse("expected a name, found {}", describe(output));
    const Json wrapped = output.is_string() ? Json{{"name", output}} : Json();
    Fields fields(output.is_string() ? wrapped : output);
    fields.require("name");
    const int number = numbers_[wiring_.find(fields.text("name").value_or(""))];
    const TensorSpec request = read_tensor_spec(fields, DimOrder::outermost_first);
    outputs_.push_back(apply_request(operands_[number].type, request, DimOrder::outermost_first));
    state_.outline.outputs.push_back(number);
    return operands_[number].value;
  }

  detail::DescriptorState& state_;
  Wiring wiring_;
  flow::Builder flow_;
  std::vector<int> numbers_;  ///< For each of the wiring's values.
  std::vector<Operand> operands_;
  std::vector<ValueType> outputs_;
  /// The results of each distinct node, so that equal ones are computed once.
  std::unordered_map<std::string, std::vector<flow::ValueId>> known_;
};

}  // namespace

void read_graph(Fields& fields, detail::DescriptorState& state) {
  const std::vector<std::string_view> keys{"inputs", "nodes", "outputs"};
  fields.expect(keys);
  fields.refuse_unknown_keys();
  for (const std::string_view key : keys) fields.require(key);
  GraphReader(state).read(*fields.find("inputs"), *fields.find("nodes"), *fields.find("outputs"));
}

std::string spell_graph(const detail::DescriptorState& state, const std::vector<TensorType>& outputs) {
  std::vector<std::string> spelled;
  spelled.reserve(outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i)
    spelled.push_back(spell_named(state.outline.outputs[i], outputs[i]));
  return fmt::format(R"({{{},"outputs":[{}]}})", state.attributes, fmt::join(spelled, ","));
}

}  // namespace kiln
