#include <algorithm>
#include <utility>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/ops/indices.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

using flow::Dims;
using flow::ValueId;

/// How one of the gathers reads its data.
struct Lookup {
  Dims dims;
  std::vector<flow::Source> sources;
  /// For each source that is an index, in their order.
  std::vector<ValueId> indices;
  /// The indices' own dims, with axes of 1 added so that they broadcast to `dims`.
  Dims aligned_dims;
};

/// Models take one slice of a tensor by a constant index, which needs no check at launch.
bool is_always_in_range(const flow::Value& indices, std::uint64_t bound) {
  if (indices.kind != flow::Kind::constant) return false;
  if (!is_signed_integer(indices.type)) return indices.bits < bound;
  const std::int64_t index = std::get<std::int64_t>(from_bits(indices.type, indices.bits));
  return static_cast<std::uint64_t>(index < 0 ? ~index : index) < bound;
}

/// Reads "out_of_range", sets the output and returns its value.
ValueId look_up(OpContext& op, const Lookup& lookup) {
  flow::Builder& flow = op.flow();
  const ValueType& data = op.inputs()[0];
  const auto policy = op.choice<OutOfRange>("out_of_range");
  const ValueType& output = op.set_moved_output(lookup.dims);
  const bool has_nothing = data.element_count() == 0;

  std::vector<Index> resolved;
  std::vector<ValueId> places;
  Extents bounds;
  for (std::size_t axis = 0; axis < lookup.sources.size(); ++axis) {
    if (lookup.sources[axis].index == flow::none) continue;
    if (policy == OutOfRange::clamp) {
      at_key("out_of_range", [&] {
        flow.require_at_most(
            any_of(output.element_count()), any_of(data.dims[axis]),
            "out_of_range is clamp, but the gathered axis is empty: there is nothing to clamp to");
      });
    }
    bounds.push_back(data.dims[axis]);
    resolved.push_back(resolve_index(flow, lookup.indices[places.size()], data.dims[axis], true));
    places.push_back(
        flow.reshape(nearest_valid(flow, resolved.back(), data.dims[axis], policy), lookup.aligned_dims));
  }
  ValueId result = flow.constant("zero", data.dtype, to_bits(data.dtype, zero_of(data)), lookup.dims);
  // Views of a constant fold into new ones, which would leave the checks with nothing to guard.
  if (has_nothing && policy == OutOfRange::error) result = flow.pin(result);
  if (!has_nothing) {
    const ValueId zero = std::exchange(result, flow.view(op.input(0), lookup.dims, lookup.sources, places));
    for (std::size_t i = 0; policy != OutOfRange::clamp && i < resolved.size(); ++i)
      result = flow.apply("value", ir::Op::select,
                          {flow.reshape(resolved[i].in_range, lookup.aligned_dims), result, zero});
  }
  for (std::size_t i = 0; policy == OutOfRange::error && i < resolved.size(); ++i) {
    if (!is_always_in_range(flow[lookup.indices[i]], bounds[i].constant_term()))
      flow.add_check({resolved[i].in_range, resolved[i].given, resolved[i].bound, result});
  }
  return result;
}

void lower_gather(OpContext& op) {
  const ValueType& data = op.inputs()[0];
  const Dims& index_dims = op.inputs()[1].dims;
  check_index_type(op.inputs()[1]);
  const int axis = op.axis(data.dims.size());
  Lookup lookup{data.dims, flow::same_axes(data.dims.size()), {op.input(1)}, index_dims};
  lookup.dims.insert(lookup.dims.erase(lookup.dims.begin() + axis), index_dims.begin(), index_dims.end());
  lookup.sources[axis] = {.index = 1};
  for (int later = axis + 1; later < count_of(data.dims); ++later) {
    lookup.sources[later].axis += count_of(index_dims) - 1;
    lookup.aligned_dims.push_back(1);
  }
  op.add_result(look_up(op, lookup));
}

void lower_gather_elements(OpContext& op) {
  const ValueType& data = op.inputs()[0];
  const ValueType& indices = op.inputs()[1];
  check_index_type(indices);
  const int axis = op.axis(data.dims.size());
  if (indices.dims.size() != data.dims.size())
    refuse("the indices are {} and the data is {}; the rank must be the same", to_string(indices),
           to_string(data));
  for (int other = 0; other < count_of(data.dims); ++other) {
    if (other == axis) continue;
    op.flow().require_at_most(
        indices.dims[other], data.dims[other],
        fmt::format("the indices are {}, which is larger than the data {} along axis {}", to_string(indices),
                    to_string(data), other));
  }
  Lookup lookup{indices.dims, flow::same_axes(data.dims.size()), {op.input(1)}, indices.dims};
  lookup.sources[axis] = {.index = 1};
  op.add_result(look_up(op, lookup));
}

void lower_gather_nd(OpContext& op) {
  const ValueType& data = op.inputs()[0];
  const ValueType& indices = op.inputs()[1];
  check_index_type(indices);
  const int rank = count_of(data.dims);
  const int last = count_of(indices.dims) - 1;
  if (rank == 0 || last < 0) refuse("the data and the indices must have a rank of 1 or more");
  const std::int64_t batch = op.integer("batch_dims");
  if (batch >= rank || batch > last)
    refuse_key("batch_dims", "batch_dims must be from 0 to {} for these ranks, not {}",
               std::min(rank - 1, last), batch);
  op.flow().require_equal(
      {data.dims.begin(), data.dims.begin() + batch}, {indices.dims.begin(), indices.dims.begin() + batch},
      fmt::format("the indices are {} and the data is {}; their first {} dims (batch_dims) must match",
                  to_string(indices), to_string(data), batch));
  const std::int64_t depth = indices.dims.back().constant_term();
  if (!indices.dims.back().is_fixed() || depth < 1 || depth > rank - batch)
    refuse("the last extent of the indices must be a number from 1 to {}, not {}", rank - batch,
           indices.dims.back());

  const Dims tuples(indices.dims.begin(), indices.dims.end() - 1);
  Lookup lookup{tuples, flow::same_axes(rank), {}, tuples};
  for (auto axis = static_cast<int>(batch); axis < rank; ++axis) {
    if (axis < batch + depth) {
      lookup.indices.push_back(
          op.flow().reshape(op.flow().slice(op.input(1), last, axis - batch, 1), tuples));
      lookup.sources[axis] = {.index = count_of(lookup.indices)};
    } else {
      lookup.sources[axis].axis = count_of(lookup.dims);
      lookup.dims.push_back(data.dims[axis]);
      lookup.aligned_dims.push_back(1);
    }
  }
  op.add_result(look_up(op, lookup));
}

}  // namespace

OpList gather_ops() {
  const Inputs inputs{{"data", "indices"}};
  const Attribute axis = attribute::axis(0, "The axis of the data that the indices run along.");
  const Attribute out_of_range = attribute::choice(
      "out_of_range", {"error", "zero", "clamp"},
      "For a bad index: write zero and report it, only write zero, or take the nearest slice.");
  const Attribute batch_dims =
      attribute::integer("batch_dims", "How many leading axes the data and the indices share.")
          .by_default(0)
          .from(0);
  return {
      {"gather",
       "The slices of the data at integer indices, whose dims replace the axis. A negative index wraps once.",
       OpFamily::core,
       inputs,
       {axis, out_of_range},
       lower_gather},
      {"gather_elements",
       "The elements of the data at indices of the same rank, which are treated as in `gather`.",
       OpFamily::other,
       inputs,
       {axis, out_of_range},
       lower_gather_elements},
      {"gather_nd",
       "The slices of the data at the coordinates that the last axis of the indices holds.",
       OpFamily::other,
       inputs,
       {batch_dims, out_of_range},
       lower_gather_nd}};
}

Op op::gather(const GatherOptions& options) {
  return OpSpec("gather").with("axis", options.axis).with("out_of_range", options.out_of_range).finish();
}

Op op::gather_elements(const GatherOptions& options) {
  return OpSpec("gather_elements")
      .with("axis", options.axis)
      .with("out_of_range", options.out_of_range)
      .finish();
}

Op op::gather_nd(const GatherNdOptions& options) {
  return OpSpec("gather_nd")
      .with("batch_dims", options.batch_dims)
      .with("out_of_range", options.out_of_range)
      .finish();
}

}  // namespace kiln
