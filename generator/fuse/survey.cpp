#include "generator/fuse/survey.h"

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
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

std::vector<bool> deciding_values(const flow::Flow& flow) {
  using ir::Op;
  std::vector<bool> decides(flow.values.size());
  for (ValueId id = count_of(decides) - 1; id >= 0; --id) {
    const flow::Value& value = flow.values[id];
    const auto is_one_of = [&](std::initializer_list<Op> ops) {
      return std::ranges::count(ops, value.op) > 0;
    };
    const bool jumps =
        is_one_of({Op::floor, Op::ceil, Op::round}) || (!is_float(value.type) && value.op != Op::constant);
    // The last bits of these are the device's own anyway.
    const bool blurs =
        is_one_of({Op::exp, Op::log, Op::erf, Op::tanh, Op::sigmoid, Op::reduce_sum, Op::reduce_prod});
    if (!jumps && (blurs || !decides[id])) continue;
    for (const ValueId operand : value.operands) decides[operand] = true;
  }
  return decides;
}

}  // namespace

Survey::Survey(const flow::Flow& surveyed)
    : flow(surveyed),
      live(live_values(flow)),
      outputs(flow.values.size(), flow::none),
      decides(deciding_values(flow)),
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
