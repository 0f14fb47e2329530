#include "generator/fuse/row_ends.h"

#include <set>

#include "generator/base/arithmetic.h"

namespace kiln::fuse {
namespace {

using flow::Kind;
using flow::ValueId;

/// Follows all the uses of a reduction in order. Where they have come together in one value, the run may end.
ValueId row_end(const flow::Flow& flow, const std::vector<std::vector<ValueId>>& consumers, ValueId start) {
  constexpr int most_steps = 64;
  const flow::Dims& dims = flow.values[flow.values[start].operands[0]].dims;
  ValueId end = flow::none;
  int reductions = 0;
  int covered = 0;
  std::set<ValueId> open{start};
  for (int step = 0; step < most_steps && !open.empty(); ++step) {
    const ValueId id = open.extract(open.begin()).value();
    const flow::Value& value = flow.values[id];
    const bool takes_rows = flow.values[value.operands[0]].dims == dims;
    if (value.kind == Kind::reduce ? !takes_rows || value.axes != flow.values[start].axes
                                   : takes_rows && value.kind != Kind::scalar)
      break;
    reductions += value.kind == Kind::reduce ? 1 : 0;
    const bool may_end = open.empty() && value.kind == Kind::scalar && value.dims == dims;
    if (may_end && (reductions > covered || value.origin == flow.values[end].origin)) {
      end = id;
      covered = reductions;
    }
    open.insert(consumers[id].begin(), consumers[id].end());
  }
  return covered > 1 ? end : flow::none;
}

}  // namespace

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
