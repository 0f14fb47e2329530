// Small ops that are a few of Kiln's.
#include <limits>

#include "runtime/model/onnx/ops/expression.h"
#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

Values translate_hardmax(Translation& t) {
  const Expression given = input_of(t, 0);
  const Extents& dims = given.dims();
  const bool joins_axes = t.opset() < 13;
  const std::int64_t first = wrap_axis(t.integer("axis", joins_axes ? 1 : -1), dims.size());
  const std::size_t end = joins_axes ? dims.size() : first + 1;
  const Expression x = given.reshape(
      {extent_of(dims, 0, first), extent_of(dims, first, end), extent_of(dims, end, dims.size())});
  const Expression peak = x.through(OpSpec("arg_max").with("axis", 1).with("keep_dims", true));
  return {peak.through("equal", count_to(t, x.dims()[1], 1)).cast(x.dtype()).reshape(dims).id};
}

Values translate_shrink(Translation& t) {
  const Expression x = input_of(t, 0).cast(DType::f32);
  const double bias = t.real("bias", 0);
  const double threshold = t.real("lambd", 0.5);
  const Expression above = (x.number(threshold) < x).choose(x + -bias, x.number(0));
  return {(x < x.number(-threshold)).choose(x + bias, above).cast(t.dtype(t.input(0))).id};
}

Values translate_eye_like(Translation& t) {
  const Extents dims = input_of(t, 0, 2).dims();
  const Expression is_on =
      (count_to(t, dims[1]) - count_to(t, dims[0], 1)).through("equal", amount(t, t.integer("k", 0)));
  const DType dtype = dtype_of(t.integer("dtype", t.shape(t.input(0)).element));
  return {t.apply("where", {is_on.id, t.filled(dtype, {}, 1.0), t.filled(dtype, {}, 0.0)})};
}

Values translate_lrn(Translation& t) {
  const Extents dims = t.dims(t.input(0));
  if (dims.size() < 2) refuse("its input needs a rank of 2 or more, not {}", dims.size());
  const Expression x = real_input(t, 0, dims.size());
  const std::int64_t size = count_attribute(t, "size");
  OpSpec pool = OpSpec("average_pool").with("window", Dims{size, 1}).with("count_padding", true);
  pool.with("before", Dims{(size - 1) / 2, 0}).with("after", Dims{size / 2, 0});
  const Expression energy =
      (x * x).reshape({dims[0], 1, dims[1], extent_of(dims, 2, dims.size())}).through(pool).reshape(dims);
  const Expression divisor =
      (energy * t.real("alpha", 1e-4) + t.real("bias", 1)).through("pow", x.number(t.real("beta", 0.75)));
  return {(x / divisor).cast(t.dtype(t.input(0))).id};
}

Values translate_lp_pool(Translation& t) {
  t.require("ceil_mode", 0);
  const Expression x{&t, t.widen(t.input(0))};
  const auto power = static_cast<double>(count_attribute(t, "p", 2));
  const Expression powers = x.through("abs").through("pow", x.number(power));
  Expression sums = powers.through(pool_op(t, "average_pool", powers.id).with("count_padding", true));
  for (const std::int64_t taps : t.attribute<Dims>("kernel_shape").value_or(Dims{}))
    sums = sums * static_cast<double>(taps);
  return {sums.through("pow", x.number(1 / power)).cast(t.dtype(t.input(0))).id};
}

Values translate_mean_variance_norm(Translation& t) {
  const Expression x{&t, t.widen(t.input(0))};
  const Dims axes = t.attribute<Dims>("axes").value_or(Dims{0, 2, 3});
  const Expression centred = x - x.reduce("reduce_mean", axes);
  const Expression deviation = (centred * centred).reduce("reduce_mean", axes).through("sqrt");
  return {(centred / (deviation + 1e-9)).cast(t.dtype(t.input(0))).id};
}

Values translate_center_crop_pad(Translation& t) {
  Expression x = input_of(t, 0);
  const Extents dims = x.dims();
  const Extents wanted = t.baked_extents(1);
  const Dims axes = t.attribute<Dims>("axes").value_or(axes_between(0, dims.size()));
  if (axes.size() != wanted.size())
    refuse("its shape has {} entries for {} axes", wanted.size(), axes.size());
  Extents before(dims.size());
  Extents after(dims.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t axis = wrap_axis(axes[i], dims.size());
    const Extent first = floor_div(excess(dims[axis] - wanted[i]), 2);
    x = x.slice(axis, first, first + wanted[i]);
    before[axis] = floor_div(excess(wanted[i] - dims[axis]), 2);
    after[axis] = ceil_div(excess(wanted[i] - dims[axis]), 2);
  }
  return {x.through(OpSpec("pad").with("before", before).with("after", after)).id};
}

}  // namespace

std::vector<OnnxOp> composed_ops() {
  return {{"CenterCropPad", 18, 2, translate_center_crop_pad},
          {"EyeLike", 9, 1, translate_eye_like},
          {"Hardmax", 1, 1, translate_hardmax},
          {"LpPool", 2, 1, translate_lp_pool},
          {"LRN", 1, 1, translate_lrn},
          {"MeanVarianceNormalization", 9, 1, translate_mean_variance_norm},
          {"Shrink", 9, 1, translate_shrink}};
}

}  // namespace kiln::importer
