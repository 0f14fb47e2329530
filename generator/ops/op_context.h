#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "generator/flow/builder.h"
#include "generator/json/fields.h"
#include "generator/json/tensor_lists.h"
#include "generator/ops/ops.h"

namespace kiln {

struct Operand {
  ValueType type;
  flow::ValueId value;
};

/// The stored value that stands for 0.
inline std::int64_t zero_of(const ValueType& type) {
  return type.quantization ? type.quantization->zero_point : 0;
}

/// What an op's lowering reads and writes, alone or as a graph's node. It hides spelling and dim order from
/// the op, and builds the canonical form out of what the op records.
class OpContext {
 public:
  OpContext(const OpDefinition& op, Fields& fields, flow::Builder& flow, const std::vector<Operand>& inputs,
            DimOrder order);

  flow::Builder& flow() { return flow_; }
  Fields& attributes() { return fields_; }
  const std::vector<ValueType>& inputs() const { return inputs_; }
  flow::ValueId input(int position) const { return values_[position]; }
  /// An input in the type that arithmetic takes. Each refuses those that have none; `real` integers too.
  flow::ValueId number(int position);
  flow::ValueId real(int position);

  /// Wraps a negative axis and turns it to NumPy's order.
  int resolve_axis(std::string_view key, std::int64_t axis, std::size_t rank) const;
  std::optional<std::vector<std::int64_t>> one_for_each_axis(std::string_view key, std::size_t rank);
  /// A list that may have names. Descriptor::bind must know its key.
  std::optional<flow::Dims> extents(std::string_view key);
  flow::Dims required_extents(std::string_view key);
  /// A value that must be 0 or more, written without negative terms, as dims are.
  Extent as_extent(const Extent& value, const std::string& complaint);

  // These read an attribute and record it.
  /// "axis" is required if there is no fallback.
  int axis(std::size_t rank, std::optional<int> fallback);
  /// The first name is the default.
  template <typename Enum>
  Enum choice(std::string_view key, const std::vector<std::string_view>& names) {
    const std::size_t position = fields_.choice(key, names).value_or(0);
    record(key, "\"" + std::string(names[position]) + "\"");
    return static_cast<Enum>(position);
  }
  bool flag(std::string_view key);
  std::uint64_t stored_value(std::string_view key, DType dtype, const Scalar& fallback);
  float number(std::string_view key, double fallback);

  void record(std::string_view key, std::string_view json);
  void record(std::string_view key, const flow::Dims& numbers);

  /// What the descriptor says about its first output.
  TensorSpec requested_output();
  /// Checks the inferred types against the limits and the request, and adds the requested strides.
  /// It comes before any value of their size is made.
  const std::vector<ValueType>& set_outputs(std::vector<ValueType> inferred);
  /// One output that holds elements of the first input.
  const ValueType& set_moved_output(flow::Dims dims);
  void add_result(flow::ValueId value) {
    results_.push_back(flow_.conform(value, outputs_[results_.size()].dims));
  }

  const std::vector<ValueType>& outputs() const { return outputs_; }
  const std::vector<flow::ValueId>& results() const { return results_; }
  /// The canonical members. A node lists no tensors, so its own say what it needs to know of its output.
  const std::string& spelled() const { return attributes_; }
  std::string spelled_as_node() const;

 private:
  std::uint64_t record_value(std::string_view key, DType dtype, const Scalar& value);

  Fields& fields_;
  flow::Builder& flow_;
  DimOrder order_;
  std::string attributes_;
  std::vector<ValueType> inputs_;
  std::vector<flow::ValueId> values_;
  std::vector<TensorSpec> requested_;
  bool reads_request_ = false;
  std::vector<ValueType> outputs_;
  std::vector<flow::ValueId> results_;
};

}  // namespace kiln
