#include "tools/bench/unfused_graph.h"

#include <map>

#include "runtime/reference/network.h"

namespace kiln::tools {

UnfusedGraph::UnfusedGraph(Runtime& runtime, const Descriptor& graph, const std::vector<Tensor>& inputs) {
  std::map<std::size_t, Tensor> values;
  for (const Tensor& input : inputs) values.emplace(values.size(), input);
  const reference::Network network(graph);
  for (const reference::Node& node : network.nodes) {
    nlohmann::json op = node.attributes;
    op.erase("in");
    op["out"] = {"y"};
    if (node.in.empty()) {
      // What has no inputs is made once, as a caller would.
      const nlohmann::json source{{"type", "graph"},
                                  {"inputs", nlohmann::json::array()},
                                  {"nodes", nlohmann::json::array({op})},
                                  {"outputs", {"y"}}};
      values.emplace(node.out[0], runtime.run(Descriptor::parse(source.dump()), {})[0]);
      continue;
    }
    op.erase("out");
    std::vector<Tensor> operands;
    std::vector<TensorType> types;
    types.reserve(node.in.size());
    for (const std::size_t value : node.in) types.push_back(operands.emplace_back(values.at(value)).type());
    const Descriptor descriptor = Descriptor::of(Op::parse(op.dump()), types);
    Step& step = steps_.emplace_back(Step{runtime.compile(descriptor), operands, {}});
    for (std::size_t i = 0; i < node.out.size(); ++i)
      values.emplace(node.out[i], step.outputs.emplace_back(runtime.empty(descriptor.outputs()[i])));
  }
  for (const std::size_t value : network.outputs) outputs_.push_back(values.at(value));
}

void UnfusedGraph::enqueue() const {
  for (const Step& step : steps_) step.plan.enqueue(step.inputs, step.outputs);
}

}  // namespace kiln::tools
