#include <unordered_map>

#include "generator/base/fail.h"
#include "generator/json/spelling.h"
#include "runtime/model/rewrites/rewrites.h"

namespace kiln::model {

void share_equal_nodes(Graph& graph) {
  std::unordered_map<std::string, Values> known;
  const auto share = [&](std::string recipe, const Values& results) {
    const auto [first, is_new] = known.try_emplace(std::move(recipe), results);
    for (std::size_t i = 0; !is_new && i < results.size(); ++i) graph.replace(results[i], first->second[i]);
  };
  // Translations make their small tables anew for each node. Single numbers are scales, which happen to be
  // equal.
  for (ValueId id = 0; std::cmp_less(id, graph.values.size()); ++id) {
    const Value& value = graph.values[id];
    if (value.load && !value.data && !value.readers.empty() && graph.bytes(id) <= small_constant_bytes &&
        product_of(value.type.dims) != 1)
      share(to_string(value.type).append(value.load().view), {id});
  }
  for (const NodeId id : graph.order) {
    const Node& node = graph.nodes[id];
    std::string recipe = fmt::format("{} {}", spell_op(node.op), fmt::join(node.inputs, " "));
    for (const ValueId output : node.outputs) recipe += " " + to_string(graph.values[output].type);
    if (!node.is_stored) share(std::move(recipe), node.outputs);
  }
  graph.tidy();
}

}  // namespace kiln::model
