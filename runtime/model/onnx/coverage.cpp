#include "runtime/model/onnx/coverage.h"

#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

/// A line for each kind of node that cannot run.
class Faults {
 public:
  void add(const std::string& op, const std::string& label, const std::string& reason) {
    if (kinds_.insert(op + reason).second) lines_.push_back(fmt::format("{}: {}", label, reason));
  }

  void refuse_any() const {
    if (lines_.empty()) return;
    fail(ErrorCode::unsupported,
         "Kiln cannot run all of it; `kiln extract` gives the parts that it can:\n  {}",
         fmt::join(lines_, "\n  "));
  }

 private:
  std::set<std::string> kinds_;
  std::vector<std::string> lines_;
};

void add_unknown_ops(const ModelGraph& graph, Faults& faults) {
  std::unordered_set<std::string_view> needed;
  for (const Declaration& output : graph.outputs) needed.insert(output.name);
  std::vector<const Node*> live;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs,
                             [&](const std::string& name) { return !name.empty() && needed.contains(name); }))
      continue;
    live.push_back(&*node);
    needed.insert(node->inputs.begin(), node->inputs.end());
    needed.insert(node->captures.begin(), node->captures.end());
  }
  std::ranges::reverse(live);
  for (const Node* node : live) {
    if (!is_known_op(node->op)) faults.add(node->op, node->label(), "the op is not supported");
    for (const auto& [name, attribute] : node->attributes) {
      if (const auto* body = std::get_if<Subgraph>(&attribute)) add_unknown_ops(**body, faults);
    }
  }
}

}  // namespace

const NetworkNode* awaited_node(const Network& network) {
  const auto is_left_out = [&](int node) { return network.nodes[node].fate == Fate::left_out; };
  if (std::ranges::none_of(network.live_nodes(), is_left_out)) return nullptr;
  // A node that is not live may still be the one that keeps a shape unknown.
  auto found =
      std::ranges::find_if(network.nodes, [](const NetworkNode& node) { return !node.awaits.empty(); });
  if (found == network.nodes.end())
    found = std::ranges::find(network.nodes, true, &NetworkNode::awaits_inputs);
  return found != network.nodes.end() ? &*found : nullptr;
}

void check_all_supported(const Network& network) {
  Faults faults;
  std::set<std::string_view> consequences;
  for (const int index : network.live_nodes()) {
    const NetworkNode& node = network.nodes[index];
    if (node.fate != Fate::left_out) continue;
    if (!consequences.contains(node.reason)) faults.add(node.op, node.label, node.reason);
    for (const ValueId id : node.outputs) consequences.insert(network.values[id].shapeless_because);
  }
  faults.refuse_any();
}

void check_ops_are_known(const ModelGraph& graph) {
  Faults faults;
  add_unknown_ops(graph, faults);
  faults.refuse_any();
}

}  // namespace kiln::importer
