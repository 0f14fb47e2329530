#include "generator/ir/edits.h"

#include <map>
#include <string>
#include <utility>

#include "generator/base/arithmetic.h"
#include "generator/ir/analysis.h"

namespace kiln::ir {
namespace {

/// Replaces each node that `node` reads with `number_of` it.
template <typename Renumber>
void renumber_inputs(Node& node, Renumber number_of) {
  for (NodeId& operand : node.operands) operand = number_of(operand);
  for (Indirect& term : node.access.indirect) term.index = number_of(term.index);
}

/// Rebuilds the body in order. `place` appends a node or not, and returns the number that stands for it.
template <typename Placer>
std::vector<NodeId> rebuild_body(Region& region, Placer place) {
  std::vector<Node> body;
  std::vector<NodeId> numbers;
  for (Node& node : region.body) {
    renumber_inputs(node, [&](NodeId input) { return numbers[input]; });
    numbers.push_back(place(count_of(numbers), node, body));
  }
  region.body = std::move(body);
  return numbers;
}

/// For each node, whether a store or a report depends on it.
std::vector<bool> needed_nodes(const Region& region) {
  const std::vector<Node>& body = region.body;
  std::vector<bool> needed(body.size());
  for (NodeId id = count_of(body) - 1; id >= 0; --id) {
    if (body[id].op == Op::store || body[id].op == Op::report) needed[id] = true;
    if (!needed[id]) continue;
    for (const NodeId input : inputs_of(body[id])) needed[input] = true;
  }
  return needed;
}

Extents identity_of(const Node& node) {
  Extents key{static_cast<std::int64_t>(node.op),
              static_cast<std::int64_t>(node.type),
              static_cast<std::int64_t>(node.bits),
              node.amount,
              node.access.buffer,
              node.access.offset};
  // Constants cost nothing. Sharing a data's zero with an index's would make the code depend on the data's
  // type.
  if (node.op == Op::constant) key.insert(key.end(), node.name.begin(), node.name.end());
  key.insert(key.end(), node.operands.begin(), node.operands.end());
  key.insert(key.end(), node.access.strides.begin(), node.access.strides.end());
  for (const Indirect& term : node.access.indirect)
    key.insert(key.end(), {term.index, term.stride, term.extent});
  return key;
}

}  // namespace

void add_scaled(Access& sum, const Access& term, const Extent& factor) {
  sum.offset += term.offset * factor;
  for (std::size_t loop = 0; loop < sum.strides.size(); ++loop)
    sum.strides[loop] += term.strides[loop] * factor;
  for (const ir::Indirect& part : term.indirect)
    sum.indirect.push_back({part.index, part.stride * factor, part.extent});
}

NodeId append_node(Region& region, Node node) {
  region.body.push_back(std::move(node));
  return last_node(region);
}

void append_nodes(Region& region, std::vector<Node> nodes) {
  const int base = count_of(region.body);
  for (Node& node : nodes) {
    renumber_inputs(node, [base](NodeId input) { return base + input; });
    region.body.push_back(std::move(node));
  }
}

std::vector<NodeId> drop_unused_nodes(Region& region) {
  const std::vector<bool> needed = needed_nodes(region);
  return rebuild_body(region, [&](NodeId id, Node& node, std::vector<Node>& body) {
    if (!needed[id]) return dropped;
    body.push_back(std::move(node));
    return count_of(body) - 1;
  });
}

std::vector<NodeId> share_equal_nodes(Region& region) {
  std::map<Extents, NodeId, ExtentOrder> known;
  return rebuild_body(region, [&](NodeId /*id*/, Node& node, std::vector<Node>& body) {
    const auto [entry, is_new] = known.try_emplace(identity_of(node), count_of(body));
    if (is_new) body.push_back(std::move(node));
    return entry->second;
  });
}

void add_outermost_loop(Region& region, const Loop& loop) {
  region.loops.insert(region.loops.begin(), loop);
  for (Node& node : region.body) {
    if (has_access(node)) node.access.strides.insert(node.access.strides.begin(), 0);
  }
}

}  // namespace kiln::ir
