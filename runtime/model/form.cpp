#include "runtime/model/form.h"

#include <algorithm>

#include "generator/descriptor/state.h"
#include "runtime/model/constants.h"

namespace kiln::model {

bool Form::has_elements(const std::vector<RunInput>& inputs) const {
  return std::ranges::all_of(baked_inputs, [&](const auto& baked) {
    const RunInput& input = inputs[baked.first];
    return input.type.span_bytes() == baked.second.size() && input.load().view == baked.second;
  });
}

std::optional<SizeArray> Form::sizes_for(const std::vector<RunInput>& inputs) const {
  const detail::DescriptorState& op = state_of(descriptor);
  try {
    const SizeArray sizes =
        op.binder.read([&](std::size_t i) -> const TensorType& { return inputs[i].type; });
    for (std::size_t i = 0; i < inputs.size(); ++i)
      op.binder.check_type(inputs[i].type, op.flow.inputs[i], sizes, "input", i);
    op.binder.check_requirements(sizes);
    const auto holds = [&](const Extent& slack) { return slack.at(op.binder.bound(sizes)) >= 0; };
    return std::ranges::all_of(slacks, holds) ? std::optional(sizes) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

Form form_of(Graph graph) {
  // A view of a weight stays in the kernels, where it is free and needs no copy of the weight.
  const auto is_weight = [&](ValueId id) {
    const Node& node = *graph.producer(id);
    return graph.is_constant(id) && !node.is_view() && !node.inputs.empty();
  };
  Cone cone = cone_of(graph, graph.outputs, graph.inputs, is_weight);
  std::vector<std::vector<std::string>> origins;
  for (const NodeId node : cone.nodes) {
    std::vector<std::string>& names = origins.emplace_back();
    for (const int origin : graph.nodes[node].origins) names.push_back(graph.origin_names[origin]);
  }
  Values weights(cone.inputs.begin() + std::ssize(graph.inputs), cone.inputs.end());
  return {describe(std::move(cone.spec)), std::move(graph), std::move(weights), std::move(origins)};
}

}  // namespace kiln::model
