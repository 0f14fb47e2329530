#include <set>

#include "tools/common/files.h"
#include "tools/onnx/graph_text.h"
#include "tools/onnx/import.h"
#include "tools/onnx/named_dims.h"
#include "tools/onnx/partition.h"

namespace kiln::importer {
namespace {

void check_input_count(const ModelGraph& graph, std::size_t given) {
  if (given == graph.inputs.size()) return;
  std::vector<std::string_view> names;
  names.reserve(graph.inputs.size());
  for (const Declaration& input : graph.inputs) names.push_back(input.name);
  refuse("this model needs {} --input {} [{}], not {}", names.size(), names.size() == 1 ? "file" : "files",
         fmt::join(names, ", "), given);
}

/// Names the first node of each kind that Kiln cannot run.
void check_all_supported(const Network& network, const std::vector<int>& nodes) {
  std::set<std::string> kinds;
  std::set<std::string_view> consequences;
  std::vector<std::string> faults;
  for (const int index : nodes) {
    const NetworkNode& node = network.nodes[index];
    if (node.fate != Fate::left_out) continue;
    if (!consequences.contains(node.reason) && kinds.insert(node.op + node.reason).second)
      faults.push_back(fmt::format("{}: {}", node.label, node.reason));
    for (const ValueId id : node.outputs) consequences.insert(network.values[id].shapeless_because);
  }
  if (faults.empty()) return;
  fail(ErrorCode::unsupported, "Kiln cannot run all of it; `kiln extract` gives the parts that it can:\n  {}",
       fmt::join(faults, "\n  "));
}

}  // namespace

BoundModel bind_model(const std::string& path, const std::vector<std::string>& files) {
  const ModelGraph graph = with_context(path, [&] { return read_model(path); });
  check_input_count(graph, files.size());
  DimValues dims;
  std::vector<GivenInput> inputs;
  for (std::size_t i = 0; i < files.size(); ++i) {
    std::string file = tools::read_file(files[i]);
    with_context(files[i], [&] {
      NpyArray array = tools::parse_npy(std::move(file));
      bind_input(graph.inputs[i], array.type, dims);
      inputs.push_back({Shape{graph.inputs[i].element, array.type.dims}, std::move(array.bytes)});
    });
  }
  return with_context(path, [&] {
    Network network = import_graph(graph, std::move(inputs), dims);
    const std::vector<int> live = live_nodes(network);
    check_all_supported(network, live);
    const GraphText text = spell_graph(network, live, network.outputs);
    BoundModel bound{Descriptor::parse(text.json), {}};
    for (const ValueId id : text.inputs) network.bytes(id);
    for (const ValueId id : text.inputs) bound.inputs.push_back(std::move(*network.values[id].bytes));
    return bound;
  });
}

}  // namespace kiln::importer
