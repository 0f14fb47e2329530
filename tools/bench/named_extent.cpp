#include "tools/bench/named_extent.h"

#include <optional>

#include "generator/base/fail.h"
#include "runtime/reference/network.h"

namespace kiln::tools {

Descriptor with_named_extent(const Descriptor& descriptor, bool is_innermost) {
  const reference::Network network(descriptor);
  nlohmann::json json = nlohmann::json::parse(descriptor.json());
  std::optional<std::int64_t> extent;
  const auto name_in = [&](nlohmann::json& dims) {
    if (dims.empty()) return;
    nlohmann::json& end = is_innermost ? dims.back() : dims.front();
    if (!extent) extent = end.get<std::int64_t>();
    if (end == *extent) end = "n";
  };
  for (std::size_t input = 0; input < descriptor.inputs().size(); ++input) {
    const bool is_table = std::ranges::any_of(network.nodes, [&](const reference::Node& node) {
      return node.type == "gather" && node.attributes["axis"] == 0 && node.in[0] == input;
    });
    if (!is_table) name_in(json["inputs"][input]["dims"]);
  }
  if (!extent) refuse("no input has an extent to name");
  for (std::size_t i = 0; i < network.nodes.size(); ++i) {
    nlohmann::json& node = json.contains("nodes") ? json["nodes"][i] : json;
    if (node.contains("shape")) name_in(node["shape"]);
  }
  for (nlohmann::json& output : json["outputs"]) output.erase("dims");
  return Descriptor::parse(json.dump());
}

}  // namespace kiln::tools
