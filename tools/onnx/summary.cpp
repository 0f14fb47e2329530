#include <fmt/format.h>

#include "generator/json/spelling.h"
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
  std::vector<std::string> names;
  names.reserve(extraction.names.size());
  for (const auto& [name, own] : extraction.names)
    names.push_back(name == own ? name : fmt::format("{} ({})", name, json_string(own)));
  if (!names.empty()) text += fmt::format("named dims: {}\n", fmt::join(names, ", "));
  constexpr std::size_t most_shown = 4;
  constexpr std::size_t longest_shown = 80;
  std::size_t shown = 0;
  for (const Condition& condition : extraction.conditions) {
    if (shown == most_shown || condition.text.size() > longest_shown) continue;
    text += fmt::format("condition: {}, for {}\n", condition.text, condition.node);
    ++shown;
  }
  if (shown < extraction.conditions.size())
    text += fmt::format("conditions: {} in all, which `kiln extract --json` lists\n",
                        extraction.conditions.size());
  for (const std::string& warning : extraction.warnings) text += fmt::format("warning: {}\n", warning);
  return text;
}

}  // namespace kiln::importer
