// A model as Kiln's ops, in a form that rewrites can edit.
#pragma once

#include <deque>

#include "generator/extent/requirement.h"
#include "generator/layout/value_type.h"
#include "generator/ops/op_spec.h"
#include "runtime/model/bytes.h"

namespace kiln::model {

using ValueId = int;
using NodeId = int;
using Values = std::vector<ValueId>;

/// Up to here a constant costs next to nothing to keep or to compute again.
inline constexpr std::size_t small_constant_bytes = 64 << 10;

struct Value {
  std::string name;
  ValueType type;
  NodeId node = -1;  ///< None for an input, and for a constant that has `load`.
  Loader load = {};
  std::shared_ptr<TensorData> data = {};
  /// Whether it can be computed at load, and then takes no more room than its sources do.
  bool is_constant = false;
  std::size_t source_bytes = 0;
  std::vector<NodeId> readers = {};
};

struct Node {
  bool is(std::string_view type) const { return op.type() == type; }
  bool is_one_of(std::initializer_list<std::string_view> types) const;
  /// Whether it only says where elements lie, which costs a kernel nothing.
  bool is_view() const {
    return !is_stored && is_one_of({"broadcast", "identity", "reshape", "slice", "split", "transpose"});
  }
  bool is_real_product() const { return is_one_of({"conv", "conv_transpose", "matmul"}); }
  /// Null if it was not given.
  template <typename Kind>
  const Kind* attribute(std::string_view key) const {
    return std::get_if<Kind>(&op.values[op.position_of(key)]);
  }
  std::int64_t integer(std::string_view key, std::int64_t fallback) const;

  OpSpec op;
  Values inputs;
  Values outputs = {};
  /// The model's nodes that it has a part of, as positions in `Graph::origin_names`.
  std::vector<int> origins = {};
  /// Nodes run in the order of this, as far as their inputs allow.
  int rank = 0;
  /// Set on a view of a weight that is carried out at load.
  bool is_stored = false;
};

/// Whatever is added has been checked against its inputs' types.
class Graph {
 public:
  ValueId add_input(std::string name, ValueType type);
  ValueId add_leaf(std::string name, ValueType type, Loader load, std::shared_ptr<TensorData> data = {});
  /// For a node whose outputs' types are known.
  const Values& add_node(Node node, const std::vector<ValueType>& types);

  /// The nodes that the methods below add take the place of this one, and of those that are joined to it.
  void start_replacing(const Node& node);
  void join_origins(const Node& node);
  Values apply_many(const OpSpec& op, const Values& operands);
  ValueId apply(const OpSpec& op, const Values& inputs) { return apply_many(op, inputs).front(); }
  /// These add nothing where the value is already so.
  ValueId cast(ValueId id, DType to);
  ValueId reshape(ValueId id, const Extents& to);
  ValueId transpose(ValueId id, const std::vector<std::int64_t>& perm);
  ValueId filled(const ValueType& type, const Scalar& element);

  /// Gives all the readers of `old` the other value, which must not depend on it.
  void replace(ValueId old, ValueId now);
  void replace_input(NodeId node, std::size_t position, ValueId now);
  /// Brings `order` and the values' readers up to date, and leaves out what no output needs.
  void tidy();
  /// Frees all but the lists of inputs and outputs.
  void forget_nodes();

  const Extents& dims(ValueId id) const { return values[id].type.dims; }
  DType dtype(ValueId id) const { return values[id].type.dtype; }
  bool is_constant(ValueId id) const { return values[id].is_constant; }
  /// Only for a value of fixed dims.
  std::size_t bytes(ValueId id) const;
  /// Each is null if there is none. An output has a reader outside the graph.
  const Node* producer(ValueId id) const { return values[id].node < 0 ? nullptr : &nodes[values[id].node]; }
  const Node* only_reader(ValueId id) const;
  /// Whether it is a constant that one node reads, so that changing it leaves no second copy behind.
  bool is_private_weight(ValueId id) const;

  std::deque<Value> values;
  std::deque<Node> nodes;
  /// The nodes that the outputs need, each after those that it reads from.
  std::vector<NodeId> order;
  Values inputs;
  Values outputs;
  std::vector<std::string> origin_names;
  /// What the named dims must meet for the graph to mean what the model does.
  std::vector<Requirement> conditions;
  /// The names of sizes that depend on data. The last outputs are their values.
  std::vector<std::string> data_sizes;
  /// The positions of a past and of its present in the model. The last inputs and outputs stand for them.
  struct Past {
    std::size_t input;
    std::size_t output;
  };
  std::vector<Past> pasts;

 private:
  void note_if_constant(const Node& node, Value& output) const;

  std::vector<int> origins_;
  int rank_ = 0;
  std::size_t leaf_bytes_ = 0;
};

/// The op that gives a tensor of one repeated number.
OpSpec constant_op(const ValueType& type, const Scalar& element);

}  // namespace kiln::model
