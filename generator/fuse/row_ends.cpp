#include "generator/fuse/row_ends.h"

#include <set>

#include "generator/base/arithmetic.h"

namespace kiln::fuse {
namespace {

using flow::Kind;
using flow::ValueId;

/// Whether it is a norm's gain or bias, which costs less here than in each tile of a product.
bool scales_or_shifts(const flow::Flow& flow, const flow::Value& value) {
  const auto is_broadcast = [&](ValueId id) {
    while (flow.values[id].op == ir::Op::cast) id = flow.values[id].operands[0];
    const flow::Value& view = flow.values[id];
    return view.kind == Kind::view && view.operands.size() == 1 &&
           product_of(flow.values[view.operands[0]].dims) != product_of(view.dims);
  };
  return (value.op == ir::Op::mul || value.op == ir::Op::add) &&
         std::ranges::any_of(value.operands, is_broadcast);
}

/// Follows all the uses of a reduction in order. Where they have come together in one value, the run may end.
ValueId row_end(const flow::Flow& flow, const std::vector<std::vector<ValueId>>& consumers, ValueId start) {
  constexpr int most_steps = 128;
  const flow::Dims& dims = flow.values[flow.values[start].operands[0]].dims;
  flow::Dims kept = dims;
  for (const int axis : flow.values[start].axes) kept[axis] = 1;
  ValueId end = flow::none;
  int reductions = 0;
  int covered = 0;
  std::set<ValueId> open{start};
  for (int step = 0; step < most_steps && !open.empty(); ++step) {
    const ValueId id = open.extract(open.begin()).value();
    const flow::Value& value = flow.values[id];
    const bool takes_rows = flow.values[value.operands[0]].dims == dims;
    // A mean reads the first element of each row, besides summing it.
    const bool keeps_rows = value.kind == Kind::scalar || (value.kind == Kind::view && value.dims == kept);
    if (value.kind == Kind::algorithm) break;
    if (value.kind == Kind::reduce ? !takes_rows || value.axes != flow.values[start].axes
                                   : takes_rows && !keeps_rows)
      break;
    reductions += value.kind == Kind::reduce ? 1 : 0;
    const bool may_end = open.empty() && value.kind == Kind::scalar && value.dims == dims;
    // An op's casts come before its arithmetic.
    const auto is_end = [&](ValueId operand) {
      const flow::Value& given = flow.values[operand];
      return operand == end || (given.op == ir::Op::cast && given.operands[0] == end);
    };
    const bool follows_end = std::ranges::any_of(value.operands, is_end);
    if (may_end && (reductions > covered || value.origin == flow.values[end].origin ||
                    (follows_end && scales_or_shifts(flow, value)))) {
      end = id;
      covered = reductions;
    }
    open.insert(consumers[id].begin(), consumers[id].end());
  }
  return covered > 1 ? end : flow::none;
}

/// The arithmetic that joins the sums of a mean, if the reduction is one of those.
ValueId joint_result(const flow::Flow& flow, ValueId start) {
  const flow::Value& own = flow.values[start];
  const auto is_in_node = [&](ValueId id) {
    return id >= 0 && id < count_of(flow.values) && flow.values[id].origin == own.origin;
  };
  ValueId id = start;
  while (is_in_node(id - 1)) --id;
  ValueId end = flow::none;
  int sums = 0;
  for (; is_in_node(id); ++id) {
    const flow::Value& value = flow.values[id];
    if (value.kind == Kind::reduce) sums += value.dims == own.dims ? 1 : 0;
    if (value.kind == Kind::scalar) end = id;
  }
  const bool joins = sums > 1 && end > start && product_of(flow.values[end].dims) == product_of(own.dims);
  return joins ? end : flow::none;
}

}  // namespace

ValueId end_to_store(const flow::Flow& flow, const std::vector<ValueId>& row_ends, ValueId id) {
  const bool is_lone = row_ends[id] == flow::none && flow.values[id].op == ir::Op::reduce_sum;
  return is_lone && flow.values[id].origin != flow::none ? joint_result(flow, id) : row_ends[id];
}

std::vector<ValueId> find_row_ends(const flow::Flow& flow,
                                   const std::vector<std::vector<ValueId>>& consumers) {
  std::vector<ValueId> ends(flow.values.size(), flow::none);
  for (ValueId id = 0; id < count_of(flow.values); ++id) {
    if (flow.values[id].kind == Kind::reduce && !flow.values[id].is_product)
      ends[id] = row_end(flow, consumers, id);
    if (ends[id] != flow::none) ends[ends[id]] = ends[id];
  }
  return ends;
}

}  // namespace kiln::fuse
