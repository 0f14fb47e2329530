// The ops that only rearrange their input, and so are views and reshapes of it.
#include <algorithm>
#include <numeric>

#include "generator/arithmetic.h"
#include "generator/fail.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

using flow::Dims;

Dims required_list(OpContext& op, std::string_view key) {
  op.attributes().require(key);
  return op.attributes().integers(key).value_or(Dims{});
}

std::int64_t times(std::int64_t left, std::int64_t right) {
  if (__builtin_mul_overflow(left, right, &left)) refuse("the byte size of the output overflows 63 bits");
  return left;
}

/// What a slice takes of one axis.
struct Run {
  std::int64_t first;
  std::int64_t count;
  std::int64_t step;
};

Run run_of(std::int64_t extent, std::int64_t start, std::int64_t end, std::int64_t step) {
  if (step == 0) refuse("steps must not be 0");
  if (extent == 0) return {0, 0, 1};
  const auto wrapped = [extent](std::int64_t place) { return place < 0 ? place + extent : place; };
  step = std::clamp(step, -extent, extent);
  const std::int64_t first = std::clamp<std::int64_t>(wrapped(start), 0, step > 0 ? extent : extent - 1);
  const std::int64_t stop = step > 0 ? std::clamp<std::int64_t>(wrapped(end), 0, extent)
                                     : std::clamp<std::int64_t>(wrapped(end), -1, extent - 1);
  const std::int64_t count =
      std::max<std::int64_t>(0, step > 0 ? ceil_div(stop - first, step) : ceil_div(first - stop, -step));
  return {count == 0 ? 0 : first, count, count > 1 ? step : 1};
}

std::vector<Run> read_runs(OpContext& op) {
  const Dims& dims = op.inputs()[0].dims;
  const Dims starts = required_list(op, "starts");
  const Dims ends = required_list(op, "ends");
  Dims leading(starts.size());
  std::iota(leading.begin(), leading.end(), 0);
  const Dims axes = op.attributes().integers("axes").value_or(leading);
  const Dims steps = op.attributes().integers("steps").value_or(Dims(starts.size(), 1));
  for (const auto& [key, list] :
       {std::pair("ends", &ends), std::pair("axes", &axes), std::pair("steps", &steps)}) {
    if (list->size() != starts.size())
      refuse("{} has {} entries, but starts has {}", key, list->size(), starts.size());
  }
  std::vector<Run> runs;
  for (const std::int64_t extent : dims) runs.push_back({0, extent, 1});
  std::vector<bool> is_named(dims.size());
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const int axis = op.resolve_axis("axes", axes[i], dims.size());
    if (is_named[axis]) refuse("axes names axis {} twice", axes[i]);
    is_named[axis] = true;
    runs[axis] = run_of(dims[axis], starts[i], ends[i], steps[i]);
  }
  return runs;
}

void lower_slice(OpContext& op) {
  Dims starts;
  Dims ends;
  Dims steps;
  Dims dims;
  std::vector<flow::Source> sources;
  for (const Run& run : read_runs(op)) {
    const std::int64_t end = run.first + (run.count - 1) * run.step + (run.step > 0 ? 1 : -1);
    starts.push_back(run.first);
    // -1 would count from the end.
    ends.push_back(end < 0 ? -1 - op.inputs()[0].dims[dims.size()] : end);
    steps.push_back(run.step);
    sources.push_back({count_of(dims), run.first, run.step});
    dims.push_back(run.count);
  }
  op.record("starts", starts);
  op.record("ends", ends);
  op.record("steps", steps);
  op.set_moved_output(dims);
  op.add_result(op.flow().view(op.input(0), dims, sources));
}

void lower_transpose(OpContext& op) {
  const Dims& given = op.inputs()[0].dims;
  Dims reversed(given.size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  std::vector<int> order;
  Dims dims;
  for (const std::int64_t axis : op.one_for_each_axis("perm", given.size()).value_or(reversed)) {
    const int resolved = op.resolve_axis("perm", axis, given.size());
    if (std::ranges::count(order, resolved) > 0) refuse("perm names axis {} twice", axis);
    order.push_back(resolved);
    dims.push_back(given[resolved]);
  }
  op.record("perm", Dims(order.begin(), order.end()));
  op.set_moved_output(dims);
  op.add_result(op.flow().transpose(op.input(0), order));
}

void lower_reshape(OpContext& op) {
  const TensorType& data = op.inputs()[0];
  const Dims shape = required_list(op, "shape");
  const bool allows_zero = op.attributes().flag("allow_zero").value_or(false);
  if (std::ranges::count(shape, -1) > 1) refuse("only one entry of shape may be -1");
  Dims dims = shape;
  std::int64_t known = 1;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] < -1) refuse("shape must hold extents, or -1 for the rest, not {}", dims[axis]);
    if (dims[axis] == 0 && !allows_zero) {
      if (axis >= data.dims.size())
        refuse("shape has a 0 at {}, which copies an extent that {} lacks", axis, to_string(data));
      dims[axis] = data.dims[axis];
    }
    if (dims[axis] != -1) known = times(known, dims[axis]);
  }
  const auto open = std::ranges::find(dims, -1);
  if (open == dims.end() ? known != data.element_count() : known == 0 || data.element_count() % known != 0)
    refuse("shape [{}] does not fit the {} elements of {}", fmt::join(shape, ", "), data.element_count(),
           to_string(data));
  if (open != dims.end()) *open = data.element_count() / known;
  op.record("shape", dims);
  if (data.element_count() == 0) op.record("allow_zero", "true");
  op.set_moved_output(dims);
  op.add_result(op.flow().reshape(op.input(0), dims));
}

void lower_broadcast(OpContext& op) {
  const TensorType& data = op.inputs()[0];
  const Dims shape = required_list(op, "shape");
  const std::optional<Dims> dims = flow::broadcast_dims(data.dims, shape);
  if (!dims) refuse("{} does not broadcast with shape [{}]", to_string(data), fmt::join(shape, ", "));
  op.record("shape", *dims);
  op.set_moved_output(*dims);
  op.add_result(op.flow().broadcast(op.input(0), *dims));
}

void lower_tile(OpContext& op) {
  const Dims& given = op.inputs()[0].dims;
  op.attributes().require("repeats");
  const Dims repeats = op.one_for_each_axis("repeats", given.size()).value_or(Dims{});
  Dims dims;
  for (std::size_t axis = 0; axis < given.size(); ++axis) {
    if (repeats[axis] < 0) refuse("repeats must be 0 or more, not {}", repeats[axis]);
    dims.push_back(times(given[axis], repeats[axis]));
  }
  op.record("repeats", repeats);
  op.set_moved_output(dims);
  op.add_result(op.flow().tile(op.input(0), repeats));
}

/// Reads "block_size", and checks that the data is an image.
std::int64_t read_block_size(OpContext& op) {
  if (op.inputs()[0].dims.size() != 4)
    refuse("takes a tensor of rank 4 (N, C, H, W), not {}", to_string(op.inputs()[0]));
  op.attributes().require("block_size");
  const std::int64_t size = op.attributes().integer("block_size").value_or(0);
  if (size < 1) refuse("block_size must be 1 or more, not {}", size);
  op.record("block_size", fmt::to_string(size));
  return size;
}

void shuffle_blocks(OpContext& op, const Dims& apart, const std::vector<int>& order, const Dims& dims) {
  flow::Builder& flow = op.flow();
  op.set_moved_output(dims);
  op.add_result(flow.reshape(flow.transpose(flow.reshape(op.input(0), apart), order), dims));
}

void lower_depth_to_space(OpContext& op) {
  const std::int64_t size = read_block_size(op);
  const Dims& given = op.inputs()[0].dims;
  const bool depth_is_outer = op.choice<int>("mode", {"dcr", "crd"}) == 1;
  if (given[1] % times(size, size) != 0)
    refuse("the {} channels are not a multiple of block_size {} squared", given[1], size);
  const std::int64_t depth = given[1] / size / size;
  const Dims dims{given[0], depth, times(given[2], size), times(given[3], size)};
  if (depth_is_outer)
    return shuffle_blocks(op, {given[0], depth, size, size, given[2], given[3]}, {0, 1, 4, 2, 5, 3}, dims);
  shuffle_blocks(op, {given[0], size, size, depth, given[2], given[3]}, {0, 3, 4, 1, 5, 2}, dims);
}

void lower_space_to_depth(OpContext& op) {
  const std::int64_t size = read_block_size(op);
  const Dims& given = op.inputs()[0].dims;
  if (given[2] % size != 0 || given[3] % size != 0)
    refuse("the height {} and the width {} must be multiples of block_size {}", given[2], given[3], size);
  shuffle_blocks(op, {given[0], given[1], given[2] / size, size, given[3] / size, size}, {0, 3, 5, 1, 2, 4},
                 {given[0], times(times(given[1], size), size), given[2] / size, given[3] / size});
}

void lower_identity(OpContext& op) {
  op.set_moved_output(op.inputs()[0].dims);
  op.add_result(op.input(0));
}

}  // namespace

OpList movement_ops() {
  return {{"slice", OpFamily::other, one_input, {"starts", "ends", "axes", "steps"}, lower_slice},
          {"transpose", OpFamily::other, one_input, {"perm"}, lower_transpose, {"permute"}},
          {"reshape", OpFamily::other, one_input, {"shape", "allow_zero"}, lower_reshape},
          {"broadcast", OpFamily::other, one_input, {"shape"}, lower_broadcast, {"expand", "broadcast_to"}},
          {"tile", OpFamily::other, one_input, {"repeats"}, lower_tile},
          {"depth_to_space", OpFamily::other, one_input, {"block_size", "mode"}, lower_depth_to_space},
          {"space_to_depth", OpFamily::other, one_input, {"block_size"}, lower_space_to_depth},
          {"identity", OpFamily::other, one_input, {}, lower_identity}};
}

}  // namespace kiln
