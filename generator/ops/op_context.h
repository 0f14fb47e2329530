#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "generator/descriptor/fields.h"
#include "generator/descriptor/state.h"
#include "generator/descriptor/tensor_json.h"
#include "generator/ir/ir.h"
#include "generator/ops/ops.h"

namespace kiln {

/// What an op's lowering reads and writes. It hides spelling and dim order from the op, and builds
/// the canonical form out of what the op records.
class OpContext {
 public:
  OpContext(const OpDefinition& op, Fields& fields);

  const std::vector<TensorType>& inputs() const { return state_.inputs; }
  Fields& attributes() { return fields_; }

  /// Wraps a negative axis and turns it to NumPy's order.
  int resolve_axis(std::string_view key, std::int64_t axis, std::size_t rank) const;
  /// Reads, resolves and records "axis". It is required if there is no fallback.
  int axis(std::size_t rank, std::optional<int> fallback);
  /// Reads and records a choice. The first name is the default.
  template <typename Enum>
  Enum choice(std::string_view key, const std::vector<std::string_view>& names) {
    const std::size_t position = fields_.choice(key, names).value_or(0);
    record(key, "\"" + std::string(names[position]) + "\"");
    return static_cast<Enum>(position);
  }
  void record(std::string_view key, std::string_view json);

  /// What the descriptor says about its first output.
  TensorSpec requested_output() const { return requested_.empty() ? TensorSpec{} : requested_.front(); }
  /// Checks the inferred types against the requested ones, and adds the requested strides.
  const std::vector<TensorType>& set_outputs(std::vector<TensorType> inferred);

  /// An access to a whole tensor, by loops that run over its axes in order.
  ir::Access input_access(int position) const;
  ir::Access output_access(int position) const;
  /// Both ignore a region with nothing to do.
  void add_region(ir::Region region);
  void add_check(ir::Region region);

  Descriptor::State finish() &&;

 private:
  void read_inputs(const OpDefinition& op);
  void read_requested_outputs();

  Fields& fields_;
  DimOrder order_ = DimOrder::outermost_first;
  std::vector<TensorSpec> requested_;
  Descriptor::State state_;
};

}  // namespace kiln
