#include "generator/fuse/survey.h"

#include <algorithm>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/base/never_destroyed.h"
#include "generator/fuse/epilogues.h"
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

std::vector<std::vector<ValueId>> consumers_of(const flow::Flow& flow, const std::vector<bool>& live) {
  std::vector<std::vector<ValueId>> consumers(flow.values.size());
  for (ValueId id = 0; id < count_of(flow.values); ++id) {
    for (const ValueId operand : flow.values[id].operands) {
      if (live[id] && (consumers[operand].empty() || consumers[operand].back() != id))
        consumers[operand].push_back(id);
    }
  }
  return consumers;
}

std::vector<bool> deciding_values(const flow::Flow& flow) {
  using ir::Op;
  std::vector<bool> decides(flow.values.size());
  for (ValueId id = count_of(decides) - 1; id >= 0; --id) {
    const flow::Value& value = flow.values[id];
    const auto is_one_of = [&](std::initializer_list<Op> ops) {
      return std::ranges::count(ops, value.op) > 0;
    };
    const bool jumps = is_one_of({Op::floor, Op::ceil, Op::round, Op::remainder}) ||
                       (!is_float(value.type) && value.op != Op::constant);
    // The last bits of these are the device's own anyway.
    const bool blurs = is_one_of({Op::exp, Op::log, Op::sin, Op::cos, Op::algorithm, Op::erf, Op::tanh,
                                  Op::sigmoid, Op::reduce_sum, Op::reduce_prod});
    if (!jumps && (blurs || !decides[id])) continue;
    for (const ValueId operand : value.operands) decides[operand] = true;
  }
  // Matrix instructions take only factors that have been rounded.
  for (const flow::Value& sum : flow.values) {
    if (!sum.is_product) continue;
    for (ValueId id : flow.values[sum.operands[0]].operands) {
      while (flow.values[id].operands.size() == 1 && !flow.values[id].is_optional() &&
             (flow.values[id].op == Op::constant || flow.values[id].op == Op::cast))
        id = flow.values[id].operands[0];
      decides[id] = true;
    }
  }
  return decides;
}

}  // namespace

Survey::Survey(const flow::Flow& surveyed)
    : flow(surveyed),
      live(live_values(flow)),
      consumers(consumers_of(flow, live)),
      outputs(flow.values.size(), flow::none),
      decides(deciding_values(flow)),
      row_ends(find_row_ends(flow, consumers)),
      inline_budgets(find_inline_budgets(flow)) {
  for (int position = 0; position < count_of(flow.results); ++position)
    outputs[flow.results[position]] = position;
  epilogue_ends = find_epilogue_ends(flow, consumers, outputs);
}

const std::vector<std::int64_t>& Survey::strides(ValueId id) const {
  static const auto& dense = never_destroyed(std::vector<std::int64_t>());
  if (flow.values[id].kind == flow::Kind::input) return flow.inputs[flow.values[id].axis].strides;
  return outputs[id] == flow::none ? dense : flow.outputs[outputs[id]].strides;
}

}  // namespace kiln::fuse
