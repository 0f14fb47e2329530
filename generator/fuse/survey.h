#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "generator/flow/flow.h"
#include "generator/fuse/inline_budget.h"

namespace kiln::fuse {

/// What is known of a flow before anything is fused. Each list has an entry for each value.
struct Survey {
  explicit Survey(const flow::Flow& surveyed);

  /// Empty if the value lies densely in memory, or would.
  const std::vector<std::int64_t>& strides(flow::ValueId id) const;

  const flow::Flow& flow;
  /// Whether an output needs the value, or the check of a value that one needs.
  std::vector<bool> live;
  /// The live values that read it, each once.
  std::vector<std::vector<flow::ValueId>> consumers;
  /// The output that the value is, or `none`. An output is written whether or not it is read back.
  std::vector<int> outputs;
  /// Whether the value's last bit may decide a whole number or a truth, so that it must be rounded to its
  /// type.
  std::vector<bool> decides;
  std::vector<flow::ValueId> row_ends;
  std::vector<flow::ValueId> epilogue_ends;
  std::vector<std::optional<InlineBudget>> inline_budgets;
};

}  // namespace kiln::fuse
