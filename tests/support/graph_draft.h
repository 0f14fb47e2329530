#pragma once

#include <optional>
#include <vector>

#include <nlohmann/json.hpp>

#include "generator/base/dtype.h"
#include "tests/support/random_graph.h"

namespace kiln::test {

// What the makers of nodes accept as operands.
inline bool any_type(const TensorType& /*type*/) {
  return true;
}
inline bool ordered_type(const TensorType& type) {
  return type.dtype != DType::f64;
}
inline bool plain_type(const TensorType& type) {
  return ordered_type(type) && !type.quantization;
}
inline bool truth_type(const TensorType& type) {
  return type.dtype == DType::boolean;
}
inline bool number_type(const TensorType& type) {
  return plain_type(type) && !truth_type(type);
}
inline bool real_type(const TensorType& type) {
  return plain_type(type) && is_float(type.dtype);
}
inline bool whole_type(const TensorType& type) {
  return plain_type(type) && is_integer(type.dtype);
}

/// The values and nodes of a random graph, which the makers of nodes draw on and add to.
class GraphDraft {
 public:
  using Dims = reference::Dims;
  using Accepts = bool (*)(const TensorType&);

  /// `id` counts inputs and results alike.
  struct Operand {
    std::size_t id;
    TensorType type;
  };

  /// Without `reuses`, every operand is a new input.
  GraphDraft(Dice& dice, bool reuses, bool with_floats)
      : dice(dice), with_floats(with_floats), reuses_(reuses) {}

  /// Mostly one of the latest values; a new input if none will do.
  Operand operand(Accepts accepts, std::int64_t least_rank = 0, std::int64_t most_rank = 8);
  /// A value that exists already, if there is one and the dice want it.
  std::optional<Operand> existing(const std::function<bool(const TensorType&)>& accepts);
  /// Of this very type.
  Operand exactly(const TensorType& type);
  /// One that broadcasts with `dims`, and without `may_grow`, to them.
  Operand partner(TensorType type, const Dims& dims, bool may_grow);
  Operand data(const TensorType& type);
  Operand constant(const TensorType& type);
  /// A new input, whose element i is valid for `bounds[i % bounds.size()]` unless it may miss.
  Operand indices(const Dims& dims, const Dims& bounds, bool may_miss);
  Operand scales(const TensorType& type);
  DType dtype(Accepts accepts);

  /// Returns the first result. Drops a node whose result would be too large.
  std::optional<Operand> add(nlohmann::json node, const std::vector<Operand>& inputs);
  bool is_graph() const { return reuses_; }
  bool has_node(std::string_view type) const {
    return std::ranges::any_of(nodes_, [&](const nlohmann::json& node) { return node["type"] == type; });
  }
  std::size_t node_count() const { return nodes_.size(); }

  RandomCase as_op();
  RandomCase as_graph();

  Dice& dice;
  const bool with_floats;

 private:
  Operand input(const TensorType& type, const std::function<std::uint64_t(std::size_t)>& bits);

  bool reuses_;
  std::vector<Operand> values_;
  std::vector<bool> is_read_;
  std::vector<Operand> inputs_;
  std::vector<reference::Bytes> arrays_;
  std::vector<nlohmann::json> nodes_;
  std::vector<Operand> results_;
};

}  // namespace kiln::test
