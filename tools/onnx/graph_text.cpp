#include "tools/onnx/graph_text.h"

#include <unordered_set>

#include <nlohmann/json.hpp>

#include "generator/descriptor/spelling.h"
#include "generator/fail.h"

namespace kiln::importer {
namespace {

std::string json_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string spell_names(const Network& network, const Values& ids) {
  std::vector<std::string> names;
  for (const ValueId id : ids) names.push_back(json_string(network.values[id].name));
  return fmt::format("[{}]", fmt::join(names, ","));
}

std::string spell_type(const TensorType& type) {
  return fmt::format(R"("dtype":"{}","dims":[{}])", name_of(type.dtype), fmt::join(type.dims, ","));
}

}  // namespace

std::optional<Scalar> repeated_number(Network& network, ValueId id) {
  constexpr std::int64_t longest_searched = 1 << 16;
  const Value& value = network.values[id];
  if (value.fill || !value.is_constant()) return value.fill;
  const TensorType type = network.type(id);
  // Weights stay inputs even if they happen to repeat, so that equal layers give equal graphs.
  const std::int64_t limit = value.source == Source::initializer ? 1 : longest_searched;
  if (type.element_count() == 0 || type.element_count() > limit) return std::nullopt;
  const std::string_view bytes = network.bytes(id);
  if (!bytes.starts_with(bytes.substr(size_of(type.dtype)))) return std::nullopt;
  return network.elements(id).front();
}

GraphText spell_graph(Network& network, const std::vector<int>& nodes, const Values& outputs) {
  GraphText graph;
  std::vector<std::string> inputs;
  std::vector<std::string> members;
  std::unordered_set<ValueId> defined;
  const auto provide = [&](ValueId id) {
    if (!defined.insert(id).second) return;
    const std::string name = json_string(network.values[id].name);
    const std::string type = with_context(name, [&] { return spell_type(network.type(id)); });
    if (const std::optional<Scalar> number = repeated_number(network, id)) {
      members.push_back(
          fmt::format(R"({{"type":"constant",{},"value":{},"out":[{}]}})", type, spell(*number), name));
    } else {
      inputs.push_back(fmt::format(R"({{"name":{},{}}})", name, type));
      graph.inputs.push_back(id);
    }
  };
  for (const int index : nodes) {
    const NetworkNode& node = network.nodes[index];
    const std::string name = node.name.empty() ? "" : R"(,"name":)" + json_string(node.name);
    for (int position = node.first_step; position < node.end_step; ++position) {
      const Step& step = network.steps[position];
      for (const ValueId id : step.inputs) provide(id);
      defined.insert(step.outputs.begin(), step.outputs.end());
      members.push_back(fmt::format(R"({{{},"in":{},"out":{}{}}})", step.attributes,
                                    spell_names(network, step.inputs), spell_names(network, step.outputs),
                                    name));
    }
  }
  for (const ValueId id : outputs) provide(id);
  graph.json =
      fmt::format("{{\"type\":\"graph\",\n \"inputs\":[{}],\n \"nodes\":[{}],\n \"outputs\":{}}}",
                  fmt::join(inputs, ",\n  "), fmt::join(members, ",\n  "), spell_names(network, outputs));
  return graph;
}

}  // namespace kiln::importer
