#include "tools/bench/named_batch.h"

#include <optional>

#include "generator/base/fail.h"
#include "runtime/reference/network.h"

namespace kiln::tools {

Descriptor with_named_batch(const Descriptor& descriptor) {
  const reference::Network network(descriptor);
  nlohmann::json json = nlohmann::json::parse(descriptor.json());
  std::optional<std::int64_t> batch;
  for (std::size_t input = 0; input < descriptor.inputs().size(); ++input) {
    const std::vector<std::int64_t>& dims = descriptor.inputs()[input].dims;
    const bool is_table = std::ranges::any_of(network.nodes, [&](const reference::Node& node) {
      return node.type == "gather" && node.attributes["axis"] == 0 && node.in[0] == input;
    });
    if (is_table || dims.empty()) continue;
    if (!batch) batch = dims[0];
    if (dims[0] == batch) json["inputs"][input]["dims"][0] = "batch";
  }
  if (!batch) refuse("no input has a batch extent to name");
  for (std::size_t i = 0; i < network.nodes.size(); ++i) {
    nlohmann::json& node = json.contains("nodes") ? json["nodes"][i] : json;
    if (node.contains("shape") && !node["shape"].empty() && node["shape"][0] == *batch)
      node["shape"][0] = "batch";
  }
  for (nlohmann::json& output : json["outputs"]) output.erase("dims");
  return Descriptor::parse(json.dump());
}

}  // namespace kiln::tools
