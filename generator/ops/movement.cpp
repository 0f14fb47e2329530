// The ops that only rearrange their input, and so are views and reshapes of it.
#include <algorithm>
#include <numeric>

#include "generator/base/arithmetic.h"
#include "generator/base/fail.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

using flow::Dims;

void lower_transpose(OpContext& op) {
  const Dims& given = op.inputs()[0].dims;
  std::vector<std::int64_t> reversed(given.size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  std::vector<int> order;
  Dims dims;
  for (const std::int64_t axis : op.one_for_each_axis("perm", reversed)) {
    const int resolved = op.resolve_axis("perm", axis, given.size());
    if (std::ranges::count(order, resolved) > 0) refuse_key("perm", "perm names axis {} twice", axis);
    order.push_back(resolved);
    dims.push_back(given[resolved]);
  }
  op.record("perm", Dims(order.begin(), order.end()));
  op.set_moved_output(dims);
  op.add_result(op.flow().transpose(op.input(0), order));
}

/// `count / divisor`, which must leave nothing over.
Extent whole_quotient(OpContext& op, const Extent& count, const Extent& divisor,
                      const std::string& complaint) {
  const std::optional<Extent> exact = divisor == 0 ? std::nullopt : exact_quotient(count, divisor);
  if (exact && surely_at_most(0, *exact)) return *exact;
  if (divisor == 0) refuse("{}", complaint);
  Extent quotient = floor_div(count, divisor);
  op.flow().require_equal({quotient * divisor}, {count}, complaint);
  return quotient;
}

void lower_reshape(OpContext& op) {
  const ValueType& data = op.inputs()[0];
  const Dims shape = op.extents("shape");
  const bool allows_zero = op.given<bool>("allow_zero");
  if (std::ranges::count(shape, Extent(-1)) > 1) refuse_key("shape", "only one entry of shape may be -1");
  Dims dims = shape;
  Extent known = 1;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == -1) continue;
    dims[axis] = op.as_extent("shape", dims[axis],
                              fmt::format("shape must hold extents, or -1 for the rest, not {}", dims[axis]));
    if (dims[axis] == 0 && !allows_zero) {
      if (axis >= data.dims.size())
        refuse_key("shape", "shape has a 0 at {}, which copies an extent that {} lacks", axis,
                   to_string(data));
      dims[axis] = data.dims[axis];
    }
    known *= dims[axis];
  }
  const Extent count = data.element_count();
  const std::string complaint = fmt::format("shape [{}] does not fit the {} elements of {}",
                                            fmt::join(shape, ", "), count, to_string(data));
  at_key("shape", [&] {
    const auto open = std::ranges::find(dims, Extent(-1));
    if (open == dims.end()) return op.flow().require_equal({known}, {count}, complaint);
    *open = whole_quotient(op, count, known, complaint);
  });
  // A formula that may be negative is recorded as it was given, so that the canonical form requires the same.
  Dims recorded = dims;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (!shape[axis].is_fixed()) recorded[axis] = shape[axis];
  }
  op.record("shape", recorded);
  if (!surely_below(0, count) || !surely_below(0, product_of(dims))) op.record("allow_zero", true);
  op.set_moved_output(dims);
  op.add_result(op.flow().reshape(op.input(0), dims));
}

/// A reshape joins neighbouring axes and cuts them up, so each new extent is a multiple or a fraction of the
/// product of some.
Extents reshape_meanings(const ListEntry& entry) {
  Extents meanings;
  for (std::size_t first = 0; entry.number > 0 && first < entry.dims.size(); ++first) {
    Extent product = 1;
    std::int64_t value = 1;
    for (std::size_t last = first; last < entry.dims.size() && entry.values[last] > 0; ++last) {
      product *= entry.dims[last];
      value *= entry.values[last];
      meanings.push_back(entry.number >= value ? product * (entry.number / value)
                                               : floor_div(product, value / entry.number));
    }
  }
  return meanings;
}

void lower_broadcast(OpContext& op) {
  const ValueType& data = op.inputs()[0];
  const Dims given = op.extents("shape");
  Dims shape = given;
  for (Extent& extent : shape)
    extent =
        op.as_extent("shape", extent, fmt::format("dims must not be negative, but shape has {}", extent));
  const std::optional<Dims> dims = flow::broadcast_dims(data.dims, shape);
  if (!dims)
    refuse_key("shape", "{} does not broadcast with shape [{}]", to_string(data), fmt::join(shape, ", "));
  // The shape's own names must agree with the result too, so the canonical form keeps them.
  op.flow().broadcast_sources(shape, *dims);
  op.record("shape", are_fixed(shape) && are_fixed(*dims) ? *dims : given);
  op.set_moved_output(*dims);
  op.add_result(op.flow().broadcast(op.input(0), *dims));
}

void lower_tile(OpContext& op) {
  const Dims& given = op.inputs()[0].dims;
  Dims repeats = op.extents("repeats");
  if (repeats.size() != given.size())
    refuse_key("repeats", "repeats has {} entries, but the rank is {}", repeats.size(), given.size());
  op.record("repeats", repeats);
  Dims dims;
  for (std::size_t axis = 0; axis < given.size(); ++axis) {
    repeats[axis] = op.as_extent("repeats", repeats[axis],
                                 fmt::format("repeats must be 0 or more, not {}", repeats[axis]));
    dims.push_back(given[axis] * repeats[axis]);
  }
  op.set_moved_output(dims);
  op.add_result(op.flow().tile(op.input(0), repeats));
}

/// Reads "block_size", and checks that the data is an image.
std::int64_t read_block_size(OpContext& op) {
  if (op.inputs()[0].dims.size() != 4)
    refuse("takes a tensor of rank 4 (N, C, H, W), not {}", to_string(op.inputs()[0]));
  return op.integer("block_size");
}

void shuffle_blocks(OpContext& op, flow::ValueId whole, const Dims& apart, const std::vector<int>& order,
                    const Dims& dims) {
  flow::Builder& flow = op.flow();
  op.set_moved_output(dims);
  op.add_result(flow.reshape(flow.transpose(flow.reshape(whole, apart), order), dims));
}

void lower_depth_to_space(OpContext& op) {
  const std::int64_t size = read_block_size(op);
  const Dims& given = op.inputs()[0].dims;
  const bool depth_is_outer = op.choice<BlockOrder>("mode") == BlockOrder::crd;
  const Extent depth = whole_quotient(
      op, given[1], Extent(size) * size,
      fmt::format("the {} channels are not a multiple of block_size {} squared", given[1], size));
  const Dims dims{given[0], depth, given[2] * size, given[3] * size};
  const flow::ValueId whole =
      op.flow().conform(op.input(0), {given[0], depth * size * size, given[2], given[3]});
  if (depth_is_outer)
    return shuffle_blocks(op, whole, {given[0], depth, size, size, given[2], given[3]}, {0, 1, 4, 2, 5, 3},
                          dims);
  shuffle_blocks(op, whole, {given[0], size, size, depth, given[2], given[3]}, {0, 3, 4, 1, 5, 2}, dims);
}

void lower_space_to_depth(OpContext& op) {
  const std::int64_t size = read_block_size(op);
  const Dims& given = op.inputs()[0].dims;
  const std::string complaint = fmt::format(
      "the height {} and the width {} must be multiples of block_size {}", given[2], given[3], size);
  const Extent height = whole_quotient(op, given[2], size, complaint);
  const Extent width = whole_quotient(op, given[3], size, complaint);
  const flow::ValueId whole =
      op.flow().conform(op.input(0), {given[0], given[1], height * size, width * size});
  shuffle_blocks(op, whole, {given[0], given[1], height, size, width, size}, {0, 3, 5, 1, 2, 4},
                 {given[0], given[1] * size * size, height, width});
}

void lower_identity(OpContext& op) {
  op.set_moved_output(op.inputs()[0].dims);
  op.add_result(op.input(0));
}

}  // namespace

OpList movement_ops() {
  const Inputs x{{"x"}};
  const Attribute block_size = attribute::integer("block_size", "The side of a block.").required().from(1);
  return {{"transpose",
           "Puts the axes in another order.",
           OpFamily::other,
           x,
           {attribute::integers("perm",
                                "The input's axis for each of the output's. By default they are reversed.")},
           lower_transpose,
           {"permute"}},
          {"reshape",
           "The same elements in another shape.",
           OpFamily::other,
           x,
           {attribute::extents("shape", "The new dims. One may be -1, for the rest.").required().from(-1),
            attribute::flag("allow_zero",
                            "Whether a 0 in the shape means 0. If not, it copies the input's extent.")},
           lower_reshape,
           {},
           reshape_meanings},
          {"broadcast",
           "Repeats x to the dims that it and the shape broadcast to, as ONNX's Expand does.",
           OpFamily::other,
           x,
           {attribute::extents("shape", "Dims that broadcast together with the input's.").required().from(0)},
           lower_broadcast,
           {"expand", "broadcast_to"}},
          {"tile",
           "Repeats x along each axis.",
           OpFamily::other,
           x,
           {attribute::extents("repeats", "The number of copies along each axis.").required().from(0)},
           lower_tile},
          {"depth_to_space",
           "Moves channels into square blocks of pixels, in NCHW.",
           OpFamily::other,
           x,
           {block_size, attribute::choice("mode", {"dcr", "crd"},
                                          "Whether the channels run through the depth fastest or slowest.")},
           lower_depth_to_space},
          {"space_to_depth",
           "Moves square blocks of pixels into channels, in NCHW.",
           OpFamily::other,
           x,
           {block_size},
           lower_space_to_depth},
          {"identity", "A copy, which may change the strides.", OpFamily::other, x, {}, lower_identity}};
}

Op op::transpose(const std::vector<int>& perm) {
  return OpSpec("transpose").unless_empty("perm", perm).finish();
}

Op op::depth_to_space(std::int64_t block_size, BlockOrder mode) {
  return OpSpec("depth_to_space").with("block_size", block_size).with("mode", mode).finish();
}

}  // namespace kiln
