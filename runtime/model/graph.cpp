#include "runtime/model/graph.h"

#include <algorithm>

#include "generator/base/arithmetic.h"
#include "generator/descriptor/state.h"

namespace kiln::model {
namespace {

/// What the outputs list as their reader.
constexpr NodeId caller = -1;

}  // namespace

bool Node::is_one_of(std::initializer_list<std::string_view> types) const {
  return std::ranges::count(types, op.type()) > 0;
}

std::int64_t Node::integer(std::string_view key, std::int64_t fallback) const {
  const auto* value = attribute<std::int64_t>(key);
  return value != nullptr ? *value : fallback;
}

ValueId Graph::add_input(std::string name, ValueType type) {
  values.push_back({std::move(name), std::move(type)});
  return inputs.emplace_back(count_of(values) - 1);
}

ValueId Graph::add_leaf(std::string name, ValueType type, Loader load, std::shared_ptr<TensorData> data) {
  const ValueId id = count_of(values);
  Value& leaf = values.emplace_back(
      Value{std::move(name), std::move(type), -1, std::move(load), std::move(data), true});
  leaf_bytes_ += leaf.source_bytes = bytes(id);
  return id;
}

void Graph::note_if_constant(const Node& node, Value& output) const {
  bool is_known = are_fixed(output.type.dims);
  for_each_extents(node.op, [&](const Extents& list) { is_known &= are_fixed(list); });
  for (const ValueId input : node.inputs) {
    is_known &= is_constant(input);
    output.source_bytes = std::min(output.source_bytes + values[input].source_bytes, leaf_bytes_);
  }
  // A look-up stays in the kernels, so that every size of a model shares the one table.
  if (!is_known || (node.op.type().starts_with("gather") && output.source_bytes > small_constant_bytes))
    return;
  output.is_constant =
      written(output.type).span_bytes() <= std::max(output.source_bytes, small_constant_bytes);
}

const Values& Graph::add_node(Node node, const std::vector<ValueType>& types) {
  for (const ValueId input : node.inputs) values[input].readers.push_back(count_of(nodes));
  for (const ValueType& type : types) {
    node.outputs.push_back(count_of(values));
    note_if_constant(node, values.emplace_back(Value{"", type, count_of(nodes)}));
  }
  return nodes.emplace_back(std::move(node)).outputs;
}

void Graph::start_replacing(const Node& node) {
  origins_ = node.origins;
  rank_ = node.rank;
}

void Graph::join_origins(const Node& node) {
  origins_.insert(origins_.end(), node.origins.begin(), node.origins.end());
}

Values Graph::apply_many(const OpSpec& op, const Values& operands) {
  std::vector<ValueType> types;
  for (const ValueId id : operands) types.push_back(values[id].type);
  return add_node({op, operands, {}, origins_, rank_}, infer(op, types).outputs);
}

ValueId Graph::cast(ValueId id, DType to) {
  return dtype(id) == to ? id : apply(OpSpec("cast").with_output(to), {id});
}

ValueId Graph::reshape(ValueId id, const Extents& to) {
  return dims(id) == to ? id : apply(OpSpec("reshape").with("shape", to).with("allow_zero", true), {id});
}

ValueId Graph::transpose(ValueId id, const std::vector<std::int64_t>& perm) {
  return std::ranges::is_sorted(perm) ? id : apply(OpSpec("transpose").with("perm", perm), {id});
}

ValueId Graph::filled(const ValueType& type, const Scalar& element) {
  return add_node({constant_op(type, element), {}, {}, {}, rank_}, {type}).front();
}

void Graph::replace(ValueId old, ValueId now) {
  for (const NodeId reader : std::exchange(values[old].readers, {})) {
    std::ranges::replace(reader == caller ? outputs : nodes[reader].inputs, old, now);
    values[now].readers.push_back(reader);
  }
  if (values[now].name.empty()) values[now].name = values[old].name;
}

void Graph::replace_input(NodeId node, std::size_t position, ValueId now) {
  std::vector<NodeId>& readers = values[nodes[node].inputs[position]].readers;
  readers.erase(std::ranges::find(readers, node));
  values[nodes[node].inputs[position] = now].readers.push_back(node);
}

void Graph::tidy() {
  std::vector<bool> is_placed;
  const auto place = [&](NodeId root) {
    // Each entry is a node, and how many of its inputs have been visited.
    for (std::vector<std::pair<NodeId, std::size_t>> path{{root, 0}}; !path.empty();) {
      const auto [node, visited] = path.back();
      if (node >= 0 && !is_placed[node] && visited < nodes[node].inputs.size()) {
        ++path.back().second;
        path.emplace_back(values[nodes[node].inputs[visited]].node, 0);
        continue;
      }
      if (node >= 0 && !is_placed[node]) is_placed[order.emplace_back(node)] = true;
      path.pop_back();
    }
  };
  std::vector<NodeId> roots;
  for (const ValueId output : outputs) roots.push_back(values[output].node);
  // The first pass finds the nodes that are needed, and the second takes them by their ranks.
  for (int pass = 0; pass < 2; ++pass) {
    is_placed.assign(nodes.size(), false);
    order.clear();
    std::ranges::for_each(roots, place);
    roots = order;
    std::ranges::stable_sort(roots, {}, [&](NodeId node) { return nodes[node].rank; });
  }
  for (Value& value : values) value.readers.clear();
  for (int rank = 0; const NodeId node : order) {
    nodes[node].rank = rank++;
    for (const ValueId input : nodes[node].inputs) values[input].readers.push_back(node);
  }
  for (const ValueId output : outputs) values[output].readers.push_back(caller);
}

void Graph::forget_nodes() {
  values = {};
  nodes = {};
  order = {};
  origin_names = {};
  conditions = {};
}

std::size_t Graph::bytes(ValueId id) const {
  return written(values[id].type).span_bytes();
}

const Node* Graph::only_reader(ValueId id) const {
  const std::vector<NodeId>& readers = values[id].readers;
  return readers.size() == 1 && readers[0] != caller ? &nodes[readers[0]] : nullptr;
}

bool Graph::is_private_weight(ValueId id) const {
  while (is_constant(id) && only_reader(id) != nullptr) {
    const Node* node = producer(id);
    if (node == nullptr || !node->is_view()) return true;
    id = node->inputs[0];
  }
  return false;
}

OpSpec constant_op(const ValueType& type, const Scalar& element) {
  return OpSpec("constant")
      .with("dtype", std::string(name_of(type.dtype)))
      .with("dims", type.dims)
      .with("value", element);
}

}  // namespace kiln::model
