#include <fmt/format.h>

#include "tools/onnx/onnx.h"

namespace kiln::importer {

std::string summarize(const Extraction& extraction) {
  std::size_t taken = 0;
  std::size_t uses = 0;
  std::map<std::string, std::map<std::string, int>> ops_by_reason;
  for (const Stage& stage : extraction.stages) {
    if (stage.subgraph) {
      taken += stage.nodes.size();
      ++uses;
    } else {
      ++ops_by_reason[stage.reason][stage.ops.front()];
    }
  }
  std::string text = fmt::format(
      "subgraphs: {} ({} distinct); nodes: {} in subgraphs, {} folded, {} left out\n", uses,
      extraction.subgraphs.size(), taken, extraction.folded_nodes, extraction.stages.size() - uses);
  for (const auto& [reason, ops] : ops_by_reason) {
    std::vector<std::string> counts;
    for (const auto& [op, count] : ops) counts.push_back(fmt::format("{} {}", count, op));
    text += fmt::format("left out {}: {}\n", fmt::join(counts, ", "), reason);
  }
  return text;
}

}  // namespace kiln::importer
