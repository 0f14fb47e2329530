#include <algorithm>
#include <utility>

#include "generator/base/arithmetic.h"
#include "generator/base/fail.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

Extents sizes_from_count(OpContext& op, std::int64_t count, const Extent& extent) {
  const Extent size = ceil_div(extent, count);
  Extents sizes(count, size);
  sizes.back() = extent - size * (count - 1);
  op.flow().require_at_most(
      0, sizes.back(),
      fmt::format("count {} does not fit an extent of {}: {} pieces of {} already exceed it", count, extent,
                  count - 1, size));
  return sizes;
}

Extents completed_sizes(OpContext& op, Extents sizes, const Extent& extent) {
  if (sizes.empty()) refuse("sizes must have from 1 to {} entries, not 0", max_tensors);
  if (std::ranges::count(sizes, Extent(-1)) > 1) refuse("only one of the sizes may be -1");
  const std::string too_much = fmt::format("sizes add up to more than the axis's extent of {}", extent);
  Extent rest = extent;
  for (const Extent& size : sizes) {
    if (size == -1) continue;
    if (!surely_at_most(0, size))
      op.flow().require_at_most(0, size,
                                fmt::format("sizes must be 0 or more, or -1 for the rest, not {}", size));
    if (rest.is_fixed() && surely_below(rest, size)) refuse("{}", too_much);
    rest -= size;
  }
  if (const auto open = std::ranges::find(sizes, Extent(-1)); open != sizes.end()) {
    op.flow().require_at_most(0, rest, too_much);
    *open = rest;
  } else {
    op.flow().require_equal(
        {rest}, {0}, fmt::format("sizes add up to {}, but the axis's extent is {}", extent - rest, extent));
  }
  return sizes;
}

Extents read_sizes(OpContext& op, const Extent& extent) {
  if (op.has("sizes") == op.has("count")) refuse(R"(give exactly one of "sizes" and "count")");
  if (op.has("sizes"))
    return at_key("sizes", [&] { return completed_sizes(op, op.extents("sizes"), extent); });
  return at_key("count", [&] { return sizes_from_count(op, op.given<std::int64_t>("count"), extent); });
}

void lower_split(OpContext& op) {
  const ValueType& data = op.inputs()[0];
  const int axis = op.axis(data.dims.size());
  Extents sizes = read_sizes(op, data.dims[axis]);
  op.record("sizes", sizes);
  std::ranges::transform(sizes, sizes.begin(), excess);

  std::vector<ValueType> inferred(sizes.size(), {data.dtype, data.dims, {}, data.quantization});
  for (std::size_t i = 0; i < sizes.size(); ++i) inferred[i].dims[axis] = sizes[i];
  op.set_outputs(std::move(inferred));

  Extent first = 0;
  for (const Extent& size : sizes)
    op.add_result(op.flow().slice(op.input(0), axis, std::exchange(first, first + size), size));
}

/// A piece is the extent less a constant, or one of equal shares, or what those leave.
Extents split_meanings(const ListEntry& entry) {
  Extents meanings;
  const auto count = static_cast<std::int64_t>(entry.list_length);
  for (std::size_t axis = 0; axis < entry.dims.size(); ++axis) {
    const Extent& extent = entry.dims[axis];
    if (extent.is_fixed()) continue;
    meanings.push_back(extent + (entry.number - entry.values[axis]));
    for (const Extent& share : {floor_div(extent, count), ceil_div(extent, count)})
      meanings.insert(meanings.end(), {share, extent - (count - 1) * share});
  }
  return meanings;
}

}  // namespace

OpList split_ops() {
  return {{"split",
           "Cuts x into pieces along an axis. Give sizes or count.",
           OpFamily::core,
           {{"x"}},
           {attribute::axis(0, "The axis that is cut."),
            attribute::extents("sizes", "The extent of each piece. One may be -1, for the rest.")
                .from(-1)
                .for_each_tensor(),
            attribute::integer("count",
                               "This many pieces of ceil(extent / count), of which the last takes the rest.")
                .from(1, max_tensors)},
           lower_split,
           {"split_v"},
           split_meanings}};
}

Op op::split(const SplitOptions& options) {
  return OpSpec("split")
      .with("axis", options.axis)
      .unless_empty("sizes", options.sizes)
      .with("count", options.count)
      .finish();
}

}  // namespace kiln
