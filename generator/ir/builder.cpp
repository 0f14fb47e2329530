#include "generator/ir/builder.h"

#include <algorithm>

#include "generator/arithmetic.h"

namespace kiln::ir {

NodeId Builder::constant(std::string name, DType type, std::uint64_t bits) {
  return append({.op = Op::constant, .type = type, .name = std::move(name), .bits = bits});
}

NodeId Builder::load(std::string name, DType type, Access access) {
  return append({.op = Op::load, .type = type, .name = std::move(name), .access = std::move(access)});
}

NodeId Builder::apply(std::string name, Op op, std::vector<NodeId> operands) {
  const DType type = op == Op::less || op == Op::equal ? DType::boolean : type_of(operands.back());
  return append({op, type, std::move(name), std::move(operands)});
}

void Builder::store(Access access, NodeId value) {
  append({Op::store, type_of(value), "store", {value}, std::move(access)});
}

void Builder::store_if(NodeId condition, Access access, NodeId value) {
  append({Op::store, type_of(value), "store", {value, condition}, std::move(access)});
}

NodeId Builder::append(Node node) {
  const std::string stem = node.name;
  for (int copy = 2; std::ranges::count(region_.body, node.name, &Node::name) > 0; ++copy) {
    node.name = stem + std::to_string(copy);
  }
  region_.body.push_back(std::move(node));
  return count_of(region_.body) - 1;
}

Region Builder::finish() && {
  std::vector<Node>& body = region_.body;
  const std::vector<bool> needed = needed_nodes(region_);
  std::vector<Node> kept;
  std::vector<NodeId> new_id(body.size());
  for (NodeId id = 0; id < count_of(body); ++id) {
    if (!needed[id]) continue;
    new_id[id] = count_of(kept);
    Node& node = kept.emplace_back(std::move(body[id]));
    for (NodeId& operand : node.operands) operand = new_id[operand];
    for (Indirect& term : node.access.indirect) term.index = new_id[term.index];
  }
  return {std::move(region_.loops), std::move(kept)};
}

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

std::vector<NodeId> inputs_of(const Node& node) {
  std::vector<NodeId> inputs = node.operands;
  for (const Indirect& term : node.access.indirect) inputs.push_back(term.index);
  return inputs;
}

}  // namespace kiln::ir
