#include "runtime/reference/network.h"

#include <map>
#include <numeric>

#include "runtime/reference/array.h"

namespace kiln::reference {
namespace {

std::vector<Node> in_running_order(std::vector<Node> nodes, std::size_t input_count,
                                   std::size_t value_count) {
  std::vector<std::vector<std::size_t>> readers(value_count);
  std::vector<std::size_t> awaited(nodes.size());
  std::vector<std::size_t> ready;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const std::size_t value : nodes[i].in) {
      if (value < input_count) continue;
      readers[value].push_back(i);
      ++awaited[i];
    }
    if (awaited[i] == 0) ready.push_back(i);
  }
  std::vector<Node> sorted;
  while (sorted.size() < ready.size()) {
    for (const std::size_t value : sorted.emplace_back(std::move(nodes[ready[sorted.size()]])).out) {
      for (const std::size_t reader : readers[value]) {
        if (--awaited[reader] == 0) ready.push_back(reader);
      }
    }
  }
  return sorted;
}

}  // namespace

std::optional<std::size_t> Node::indices() const {
  if (type == "one_hot") return in[0];
  return type.starts_with("gather") ? std::optional(in[1]) : std::nullopt;
}

Network::Network(const std::string& json, std::size_t input_count, std::size_t output_count) {
  const nlohmann::json object = nlohmann::json::parse(json);
  if (object["type"] != "graph") {
    Node node{object["type"], object, std::vector<std::size_t>(input_count), {}};
    std::iota(node.in.begin(), node.in.end(), 0);
    outputs.resize(output_count);
    std::iota(outputs.begin(), outputs.end(), input_count);
    node.out = outputs;
    nodes.push_back(std::move(node));
    value_count = input_count + output_count;
    return;
  }
  std::map<std::string, std::size_t> numbers;
  const auto numbered = [&](const nlohmann::json& holder, const char* key) {
    std::vector<std::size_t> values;
    for (const nlohmann::json& item : holder.value(key, nlohmann::json::array())) {
      const std::string name = (item.is_object() ? item.at("name") : item).dump();
      values.push_back(numbers.emplace(name, numbers.size()).first->second);
    }
    return values;
  };
  numbered(object, "inputs");
  for (const nlohmann::json& node : object["nodes"])
    nodes.push_back({node["type"], node, numbered(node, "in"), numbered(node, "out")});
  outputs = numbered(object, "outputs");
  value_count = numbers.size();
  nodes = in_running_order(std::move(nodes), input_count, value_count);
}

std::vector<TensorType> value_types(const Descriptor& descriptor, const Network& network) {
  std::vector<TensorType> types = descriptor.inputs();
  if (descriptor.type() != "graph") {
    types.insert(types.end(), descriptor.outputs().begin(), descriptor.outputs().end());
    return types;
  }
  types.resize(network.value_count);
  for (const Node& node : network.nodes) {
    nlohmann::json op = node.attributes;
    op.erase("in");
    op.erase("out");
    if (node.in.empty()) {
      const Dims dims = node.type == "extents" ? Dims{std::ssize(op["sizes"])} : op["dims"].get<Dims>();
      types[node.out[0]] = {parse_dtype(op.value("dtype", "i64")), dims};
      continue;
    }
    std::vector<TensorType> inputs;
    inputs.reserve(node.in.size());
    for (const std::size_t value : node.in) inputs.push_back(types[value]);
    const Descriptor alone = Descriptor::of(Op::parse(op.dump()), inputs);
    for (std::size_t i = 0; i < node.out.size(); ++i) types[node.out[i]] = alone.outputs()[i];
  }
  return types;
}

}  // namespace kiln::reference
