#include <algorithm>
#include <utility>

#include "generator/arithmetic.h"
#include "generator/fail.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

using Sizes = std::vector<std::int64_t>;

Sizes sizes_from_count(std::int64_t count, std::int64_t extent) {
  if (count < 1 || count > max_tensors) refuse("count must be from 1 to {}, not {}", max_tensors, count);
  const std::int64_t size = ceil_div(extent, count);
  if (size > 0 && count - 1 > extent / size) {
    refuse("count {} does not fit an extent of {}: {} pieces of {} already exceed it", count, extent,
           count - 1, size);
  }
  Sizes sizes(count, size);
  sizes.back() = extent - size * (count - 1);
  return sizes;
}

Sizes completed_sizes(Sizes sizes, std::int64_t extent) {
  if (sizes.empty() || sizes.size() > max_tensors) {
    refuse("sizes must have from 1 to {} entries, not {}", max_tensors, sizes.size());
  }
  if (std::ranges::count(sizes, -1) > 1) refuse("only one of the sizes may be -1");
  std::int64_t rest = extent;
  for (const std::int64_t size : sizes) {
    if (size < -1) refuse("sizes must be 0 or more, or -1 for the rest, not {}", size);
    if (size > rest) refuse("sizes add up to more than the axis's extent of {}", extent);
    rest -= std::max<std::int64_t>(size, 0);
  }
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end()) {
    *open = rest;
  } else if (rest != 0) {
    refuse("sizes add up to {}, but the axis's extent is {}", extent - rest, extent);
  }
  return sizes;
}

Sizes read_sizes(Fields& attributes, std::int64_t extent) {
  const auto sizes = attributes.integers("sizes");
  const auto count = attributes.integer("count");
  if (sizes.has_value() == count.has_value()) refuse(R"(give exactly one of "sizes" and "count")");
  return sizes ? completed_sizes(*sizes, extent) : sizes_from_count(*count, extent);
}

void lower_split(OpContext& op) {
  const TensorType& data = op.inputs()[0];
  const int axis = op.axis(data.dims.size(), 0);
  const Sizes sizes = read_sizes(op.attributes(), data.dims[axis]);
  op.record("sizes", sizes);

  std::vector<TensorType> inferred(sizes.size(), {data.dtype, data.dims, {}, data.quantization});
  for (std::size_t i = 0; i < sizes.size(); ++i) inferred[i].dims[axis] = sizes[i];
  op.set_outputs(std::move(inferred));

  std::int64_t first = 0;
  for (const std::int64_t size : sizes)
    op.add_result(op.flow().slice(op.input(0), axis, std::exchange(first, first + size), size));
}

}  // namespace

OpList split_ops() {
  return {{"split", OpFamily::core, one_input, {"axis", "sizes", "count"}, lower_split, {"split_v"}}};
}

}  // namespace kiln
