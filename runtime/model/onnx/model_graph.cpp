#include "runtime/model/onnx/model_graph.h"

#include <algorithm>
#include <queue>
#include <set>
#include <unordered_map>

#include "generator/base/arithmetic.h"
#include "generator/base/fail.h"
#include "generator/json/spelling.h"

namespace kiln::importer {
namespace {

/// Adds the names that a graph reads but does not define.
void add_captures(const ModelGraph& graph, std::vector<std::string>& captures) {
  std::set<std::string> seen{""};
  const auto read = [&](const std::string& name) {
    if (seen.insert(name).second) captures.push_back(name);
  };
  for (const Declaration& input : graph.inputs) seen.insert(input.name);
  for (const StoredTensor& tensor : graph.initializers) seen.insert(tensor.name);
  for (const Node& node : graph.nodes) {
    std::ranges::for_each(node.operands(), read);
    seen.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const Declaration& output : graph.outputs) read(output.name);
}

/// Of the nodes that are ready, the first in the file goes next, so that a sorted graph keeps its order.
std::vector<int> running_order(const std::vector<Node>& nodes) {
  std::unordered_map<std::string_view, int> writers;
  for (int node = 0; node < count_of(nodes); ++node) {
    for (const std::string& name : nodes[node].outputs) writers.emplace(name, node);
  }
  std::vector<std::vector<int>> readers(nodes.size());
  std::vector<int> unmet(nodes.size());
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int node = 0; node < count_of(nodes); ++node) {
    for (const std::string& name : nodes[node].operands()) {
      const auto writer = writers.find(name);
      if (writer == writers.end()) continue;
      readers[writer->second].push_back(node);
      ++unmet[node];
    }
    if (unmet[node] == 0) ready.push(node);
  }
  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const int reader : readers[order.back()]) {
      if (--unmet[reader] == 0) ready.push(reader);
    }
  }
  const auto stuck = std::ranges::find_if(unmet, [](int count) { return count > 0; });
  if (stuck != unmet.end()) refuse("{} depends on a cycle of nodes", nodes[stuck - unmet.begin()].label());
  return order;
}

}  // namespace

std::string Node::label() const {
  if (!name.empty()) return fmt::format("{} node {}", op, json_string(name));
  return fmt::format("the {} node that writes {}", op, json_string(outputs.empty() ? "" : outputs[0]));
}

std::vector<std::string> Node::operands() const {
  std::vector<std::string> names = inputs;
  names.insert(names.end(), captures.begin(), captures.end());
  std::erase(names, "");
  return names;
}

std::string_view plain_domain(std::string_view domain) {
  return domain == "ai.onnx" ? "" : domain;
}

std::string qualified_op(std::string_view domain, std::string_view op) {
  return plain_domain(domain).empty() ? std::string(op) : fmt::format("{}.{}", domain, op);
}

void link_nodes(ModelGraph& graph) {
  for (Node& node : graph.nodes) {
    node.captures.clear();
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* body = std::get_if<Subgraph>(&attribute)) add_captures(**body, node.captures);
    }
  }
  std::vector<Node> sorted;
  sorted.reserve(graph.nodes.size());
  for (const int node : running_order(graph.nodes)) sorted.push_back(std::move(graph.nodes[node]));
  graph.nodes = std::move(sorted);
}

}  // namespace kiln::importer
