#include "generator/fuse/epilogues.h"

#include <algorithm>
#include <set>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"

namespace kiln::fuse {
namespace {

using flow::Kind;
using flow::ValueId;

/// Whether each element of the value comes from one element of an operand, and none is used twice.
bool is_one_to_one(const flow::Flow& flow, const flow::Value& value) {
  if (value.kind != Kind::view) return value.kind == Kind::scalar || value.kind == Kind::reshape;
  const flow::Dims& dims = flow.values[value.operands[0]].dims;
  for (int axis = 0; axis < count_of(dims); ++axis) {
    const flow::Source& source = value.sources[axis];
    const bool is_whole = source.axis == flow::none ? dims[axis] == 1 : value.dims[source.axis] == dims[axis];
    if (!is_whole || source.is_bounded || source.window != flow::none) return false;
  }
  return value.operands.size() == 1 && product_of(dims) == product_of(value.dims);
}

/// Such as a residual sum, whose result takes the place of two tensors.
bool joins_tensors(const flow::Flow& flow, const flow::Value& value) {
  const auto is_tensor = [&](ValueId operand) {
    const flow::Value& given = flow.values[operand];
    return given.kind != Kind::constant && (given.kind != Kind::view || is_one_to_one(flow, given));
  };
  return std::ranges::count_if(value.operands, is_tensor) > 1;
}

}  // namespace

std::vector<ValueId> find_epilogue_ends(const flow::Flow& flow,
                                        const std::vector<std::vector<ValueId>>& consumers,
                                        const std::vector<int>& outputs) {
  constexpr int most_steps = 96;
  std::vector<ValueId> ends(flow.values.size(), flow::none);
  std::vector<bool> is_claimed(flow.values.size());
  // Where two products meet, the later one takes the rest, since the earlier is stored by then.
  for (ValueId sum = count_of(flow.values) - 1; sum >= 0; --sum) {
    const flow::Value& start = flow.values[sum];
    if (!start.is_product && !(start.is_interleaved && start.kind == Kind::view)) continue;
    ValueId& end = ends[sum] = sum;
    std::vector<ValueId> path;
    std::set<ValueId> open{sum};
    while (!open.empty() && count_of(path) < most_steps) {
      const ValueId id = open.extract(open.begin()).value();
      const flow::Value& value = flow.values[id];
      if (id != sum && (is_claimed[id] || !is_one_to_one(flow, value))) break;
      path.push_back(id);
      const bool is_written = outputs[id] != flow::none || value.is_pinned;
      // A reader can widen a value or follow a view by itself.
      const bool gains =
          value.kind == Kind::scalar &&
          bytes_of(value.type) <= bytes_of(flow.values[end].type) * (joins_tensors(flow, value) ? 2 : 1);
      if (open.empty() && (gains || is_written)) end = id;
      if (is_written) break;
      open.insert(consumers[id].begin(), consumers[id].end());
    }
    for (const ValueId id : path) is_claimed[id] = id <= end;
  }
  return ends;
}

}  // namespace kiln::fuse
