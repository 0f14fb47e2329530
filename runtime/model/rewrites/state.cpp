#include <algorithm>
#include <numeric>

#include "generator/base/arithmetic.h"
#include "generator/base/fail.h"
#include "runtime/model/rewrites/rewrites.h"

namespace kiln::model {
namespace {

/// The permutation that brings an axis to the front, or the one that takes it back.
std::vector<std::int64_t> moving(std::size_t rank, std::int64_t axis, bool goes_back) {
  std::vector<std::int64_t> perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  std::rotate(perm.begin(), perm.begin() + (goes_back ? 1 : axis), perm.begin() + axis + 1);
  return perm;
}

/// Adds the new input, and returns the new output.
ValueId make_length_outermost(Graph& graph, NodeId joining) {
  const Node& concat = graph.nodes[joining];
  const ValueId old = concat.inputs[0];
  ValueType type = graph.values[old].type;
  const std::int64_t axis = (concat.integer("axis", 0) + count_of(type.dims)) % count_of(type.dims);
  if (type.dims[axis].is_fixed())
    refuse("the past \"{}\" has a fixed length, so a state cannot hold it", graph.values[old].name);
  std::rotate(type.dims.begin(), type.dims.begin() + axis, type.dims.begin() + axis + 1);
  const std::size_t rank = type.dims.size();

  graph.start_replacing(concat);
  const ValueId past = graph.add_input(graph.values[old].name, type);
  graph.replace(old, graph.transpose(past, moving(rank, axis, true)));
  // What reads the fresh part finds it in the state, so that it is stored once.
  const ValueId fresh = graph.transpose(concat.inputs[1], moving(rank, axis, false));
  graph.replace_input(joining, 1, graph.transpose(fresh, moving(rank, axis, true)));
  return fresh;
}

}  // namespace

void keep_state(Graph& graph) {
  const Values inputs = graph.inputs;
  Values kept;
  Values fresh;
  for (std::size_t position = 0; position < graph.outputs.size(); ++position) {
    const Node* node = graph.producer(graph.outputs[position]);
    const auto past = node != nullptr && node->is("concat") && node->inputs.size() == 2
                          ? std::ranges::find(inputs, node->inputs[0])
                          : inputs.end();
    if (past == inputs.end()) {
      kept.push_back(graph.outputs[position]);
      continue;
    }
    graph.pasts.push_back({static_cast<std::size_t>(past - inputs.begin()), position});
    std::erase(graph.inputs, *past);
    fresh.push_back(make_length_outermost(graph, graph.values[graph.outputs[position]].node));
  }
  if (fresh.empty())
    refuse("it has no state to keep: no output is an input with more appended, as a KV cache is");
  for (const ValueId id : fresh) {
    if (graph.dims(id)[0] == graph.dims(fresh[0])[0]) continue;
    refuse("its pasts grow by {} and by {}, and a state has one length", graph.dims(fresh[0])[0],
           graph.dims(id)[0]);
  }
  graph.outputs = std::move(kept);
  graph.outputs.insert(graph.outputs.end(), fresh.begin(), fresh.end());
  graph.tidy();
}

}  // namespace kiln::model
