#include <algorithm>
#include <numeric>

#include "generator/descriptor/dtype.h"
#include "generator/fail.h"
#include "generator/ir/builder.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

/// The reduced axes, in rising order.
std::vector<int> read_axes(OpContext& op, std::size_t rank) {
  Fields& attributes = op.attributes();
  if (attributes.has("axis") && attributes.has("axes")) refuse(R"(give "axis" or "axes", not both)");
  const std::string_view key = attributes.has("axis") ? "axis" : "axes";
  std::vector<int> axes;
  if (const auto given = attributes.integers(key)) {
    for (const std::int64_t axis : *given) {
      const int resolved = op.resolve_axis(key, axis, rank);
      if (std::ranges::count(axes, resolved) > 0) refuse("{} names axis {} twice", key, axis);
      axes.push_back(resolved);
    }
    std::ranges::sort(axes);
  } else {
    axes.resize(rank);
    std::iota(axes.begin(), axes.end(), 0);
  }
  op.record("axes", fmt::format("[{}]", fmt::join(axes, ",")));
  return axes;
}

}  // namespace

void lower_reduce_max(OpContext& op) {
  const TensorType& data = op.inputs()[0];
  const std::vector<int> axes = read_axes(op, data.dims.size());
  const bool keep_dims = op.attributes().flag("keep_dims").value_or(false);
  op.record("keep_dims", fmt::to_string(keep_dims));

  const bool is_empty = data.element_count() == 0;
  ir::Region nest;
  TensorType inferred{data.dtype, {}, {}, data.quantization};
  for (const std::int64_t extent : data.dims) {
    const bool reduces = std::ranges::count(axes, std::ssize(nest.loops)) > 0;
    nest.loops.push_back({reduces && is_empty ? 1 : extent, reduces});
    if (!reduces || keep_dims) inferred.dims.push_back(reduces ? 1 : extent);
  }
  op.set_outputs({inferred});

  ir::Access target = op.output_access(0);
  for (const int axis : axes) {
    if (!keep_dims) target.strides.insert(target.strides.begin() + axis, 0);
    target.strides[axis] = 0;
  }
  ir::Builder body(std::move(nest));
  ir::NodeId result = 0;
  if (is_empty) {
    result = body.constant("lowest", word_type(data.dtype), lowest_bits(data.dtype));
  } else if (data.element_count() > inferred.element_count()) {
    const DType type = data.dtype == DType::boolean ? DType::u8 : data.dtype;
    result = body.apply("maximum", ir::Op::reduce_max, {body.load("value", type, op.input_access(0))});
  } else {
    result = body.load("value", word_type(data.dtype), op.input_access(0));
  }
  body.store(target, result);
  op.add_region(std::move(body).finish());
}

}  // namespace kiln
