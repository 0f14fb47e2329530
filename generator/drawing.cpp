#include "generator/drawing.h"

#include <map>

#include <fmt/format.h>

#include "generator/base/arithmetic.h"
#include "generator/base/names.h"
#include "generator/descriptor/state.h"

namespace kiln {
namespace {

/// A user's text as the inside of a quoted label, where it can be nothing but text.
std::string as_label(std::string_view text) {
  std::string label;
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') label += '\\';
    label +=
        letter == '&' ? "&amp;" : std::string(1, static_cast<unsigned char>(letter) < ' ' ? ' ' : letter);
  }
  return label;
}

std::string box_title(const std::vector<int>& launches, const LaunchPlan& plan) {
  constexpr std::size_t most_named = 6;
  std::string title;
  for (std::size_t i = 0; i < std::min(launches.size(), most_named); ++i)
    title += fmt::format("launch {}: {}\\n", launches[i], plan.launches[launches[i]].kernel);
  return launches.size() > most_named ? title + fmt::format("and {} more", launches.size() - most_named)
                                      : title;
}

}  // namespace

std::string draw(const Descriptor& descriptor, const Generated& generated) {
  const GraphSpec& graph = state_of(descriptor).canonical;
  std::vector<std::vector<int>> launches_of(graph.nodes.size());
  for (int launch = 0; launch < count_of(generated.origins); ++launch) {
    for (const int node : generated.origins[launch]) launches_of[node].push_back(launch);
  }
  // A node that is computed in several launches gets a box that names them all.
  std::map<std::vector<int>, std::string> boxes;
  std::vector<std::string> makers(graph.names.size());
  for (int id = 0; id < count_of(graph.nodes); ++id) {
    boxes[launches_of[id]] +=
        fmt::format("    node{} [label=\"{}\"];\n", id, as_label(graph.nodes[id].title()));
    for (const int value : graph.nodes[id].outputs) makers[value] = fmt::format("node{}", id);
  }

  std::string text = "digraph kiln {\n  node [shape=box];\n";
  const auto add_tensor = [&](const std::string& name, int value, const TensorType& type) {
    text += fmt::format("  {} [shape=ellipse, label=\"{}\\n{}\"];\n", name,
                        as_label(excerpt(graph.names[value])), as_label(to_string(type)));
  };
  for (int input = 0; input < count_of(descriptor.inputs()); ++input)
    add_tensor(makers[input] = fmt::format("input{}", input), input, descriptor.inputs()[input]);
  int number = 0;
  for (const auto& [launches, nodes] : boxes) {
    const std::string title =
        launches.empty() ? "no work: unused, repeated or folded away" : box_title(launches, generated.plan);
    text += fmt::format("  subgraph cluster{} {{\n    label=\"{}\";\n    style={};\n{}  }}\n", number++,
                        title, launches.empty() ? "dashed" : "rounded", nodes);
  }
  for (int id = 0; id < count_of(graph.nodes); ++id) {
    for (const int value : graph.nodes[id].inputs)
      text += fmt::format("  {} -> node{} [label=\"{}\"];\n", makers[value], id,
                          as_label(excerpt(graph.names[value])));
  }
  for (int output = 0; output < count_of(graph.outputs); ++output) {
    add_tensor(fmt::format("output{}", output), graph.outputs[output].value, descriptor.outputs()[output]);
    text += fmt::format("  {} -> output{};\n", makers[graph.outputs[output].value], output);
  }
  return text + "}\n";
}

}  // namespace kiln
