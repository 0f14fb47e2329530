// Expands the calls of a model's own functions.
#include <unordered_map>

#include "generator/base/fail.h"
#include "runtime/model/onnx/model_graph.h"

namespace kiln::importer {
namespace {

/// How the names and the attribute references of a function's body read in one call.
struct CallFrame {
  std::string renamed(const std::string& name) const {
    const auto argument = arguments.find(name);
    return argument != arguments.end() ? argument->second : name.empty() ? name : value_prefix + name;
  }

  std::string value_prefix = {};
  std::string node_prefix = {};
  std::unordered_map<std::string, std::string> arguments = {};
  Attributes attributes = {};
  int depth = 0;
};

class Inliner {
 public:
  explicit Inliner(const OnnxModel& model) : model_(model) {}

  ModelGraph expanded(const ModelGraph& graph, const CallFrame& frame) {
    ModelGraph result{graph.inputs, graph.outputs, graph.intermediates, graph.initializers, {}};
    for (auto* tensors : {&result.inputs, &result.outputs, &result.intermediates}) {
      for (Declaration& tensor : *tensors) tensor.name = frame.renamed(tensor.name);
    }
    for (StoredTensor& tensor : result.initializers) tensor.name = frame.renamed(tensor.name);
    add_nodes(graph, frame, result.nodes);
    link_nodes(result);
    return result;
  }

 private:
  void add_nodes(const ModelGraph& graph, const CallFrame& frame, std::vector<Node>& nodes) {
    // Functions that each call the next twice would else let a small file fill the memory.
    constexpr std::size_t most_nodes = 200'000;
    for (const Node& written : graph.nodes) {
      if (frame.depth > 0 && ++added_nodes_ > most_nodes)
        refuse("the calls of its functions make nodes over the limit of {}", most_nodes);
      Node node = as_called(written, frame);
      if (const auto function = model_.functions.find({node.op, node.overload});
          function != model_.functions.end()) {
        add_call(node, function->second, frame.depth + 1, nodes);
      } else {
        nodes.push_back(std::move(node));
      }
    }
  }

  Node as_called(Node node, const CallFrame& frame) {
    if (!node.name.empty()) node.name.insert(0, frame.node_prefix);
    for (auto* names : {&node.inputs, &node.outputs}) {
      for (std::string& name : *names) name = frame.renamed(name);
    }
    for (auto& [name, attribute] : std::exchange(node.attributes, {})) {
      if (const auto* reference = std::get_if<AttributeReference>(&attribute)) {
        const auto given = frame.attributes.find(reference->name);
        if (given != frame.attributes.end()) node.attributes.emplace(name, given->second);
      } else if (const auto* body = std::get_if<Subgraph>(&attribute)) {
        node.attributes.emplace(name, std::make_shared<const ModelGraph>(expanded(**body, frame)));
      } else {
        node.attributes.emplace(name, std::move(attribute));
      }
    }
    return node;
  }

  void add_call(const Node& call, const Function& function, int depth, std::vector<Node>& nodes) {
    constexpr int deepest = 32;
    if (depth > deepest) refuse("{}: functions call each other more than {} deep", call.label(), deepest);
    const ModelGraph& body = function.body;
    if (call.inputs.size() > body.inputs.size() || call.outputs.size() > body.outputs.size()) {
      refuse("{}: the function has only {} inputs and {} outputs", call.label(), body.inputs.size(),
             body.outputs.size());
    }
    CallFrame frame{fmt::format("{}#{}/", call.op, ++calls_),
                    (call.name.empty() ? call.op : call.name) + "/",
                    {},
                    call.attributes,
                    depth};
    frame.attributes.insert(function.defaults.begin(), function.defaults.end());
    for (std::size_t i = 0; i < body.inputs.size(); ++i)
      frame.arguments[body.inputs[i].name] = i < call.inputs.size() ? call.inputs[i] : "";
    add_nodes(body, frame, nodes);
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      if (!call.outputs[i].empty())
        nodes.push_back({call.name, "Identity", 1, {frame.renamed(body.outputs[i].name)}, {call.outputs[i]}});
    }
  }

  const OnnxModel& model_;
  std::size_t added_nodes_ = 0;
  std::size_t calls_ = 0;
};

}  // namespace

ModelGraph inline_functions(OnnxModel model) {
  return model.functions.empty() ? std::move(model.graph) : Inliner(model).expanded(model.graph, {});
}

}  // namespace kiln::importer
