#include "generator/fuse/survey.h"

#include "generator/base/arithmetic.h"
#include "generator/base/never_destroyed.h"
#include "generator/fuse/row_ends.h"

namespace kiln::fuse {
namespace {

using flow::ValueId;

std::vector<bool> live_values(const flow::Flow& flow) {
  std::vector<bool> live(flow.values.size());
  for (const ValueId result : flow.results) live[result] = true;
  auto check = flow.checks.rbegin();
  for (ValueId id = count_of(live) - 1; id >= 0; --id) {
    for (; check != flow.checks.rend() && check->guarded == id; ++check)
      live[check->in_range] = live[check->in_range] || live[id];
    if (!live[id]) continue;
    for (const ValueId operand : flow.values[id].operands) live[operand] = true;
  }
  return live;
}

}  // namespace

Survey::Survey(const flow::Flow& surveyed)
    : flow(surveyed),
      live(live_values(flow)),
      outputs(flow.values.size(), flow::none),
      row_ends(find_row_ends(flow, live)),
      inline_budgets(find_inline_budgets(flow)) {
  for (int position = 0; position < count_of(flow.results); ++position)
    outputs[flow.results[position]] = position;
}

const std::vector<std::int64_t>& Survey::strides(ValueId id) const {
  static const auto& dense = never_destroyed(std::vector<std::int64_t>());
  if (flow.values[id].kind == flow::Kind::input) return flow.inputs[flow.values[id].axis].strides;
  return outputs[id] == flow::none ? dense : flow.outputs[outputs[id]].strides;
}

}  // namespace kiln::fuse
