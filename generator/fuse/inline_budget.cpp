#include "generator/fuse/inline_budget.h"

#include <algorithm>
#include <set>

#include "generator/base/arithmetic.h"

namespace kiln::fuse {

std::vector<std::optional<InlineBudget>> find_inline_budgets(const flow::Flow& flow) {
  std::vector<std::optional<InlineBudget>> inline_budgets(flow.values.size());
  std::vector<std::set<flow::ValueId>> inputs(flow.values.size());
  for (flow::ValueId id = 0; id < count_of(flow.values); ++id) {
    const flow::Value& value = flow.values[id];
    int nodes = 1 + 4 * static_cast<int>(std::ranges::count(value.sources, true, &flow::Source::is_bounded));
    if (value.kind == flow::Kind::input || value.kind == flow::Kind::algorithm) {
      inputs[id] = {id};
      inline_budgets[id] = InlineBudget{1, 1};
      continue;
    }
    for (const flow::ValueId operand : value.operands) {
      nodes += inline_budgets[operand].value_or(largest_inline_budget).nodes;
      if (nodes <= largest_inline_budget.nodes)
        inputs[id].insert(inputs[operand].begin(), inputs[operand].end());
    }
    if (nodes <= largest_inline_budget.nodes && count_of(inputs[id]) <= largest_inline_budget.buffers)
      inline_budgets[id] = InlineBudget{count_of(inputs[id]), nodes};
  }
  return inline_budgets;
}

}  // namespace kiln::fuse
