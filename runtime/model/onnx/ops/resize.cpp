// Resize, and Upsample before it. Where rounding picks an extent or an element:
// - Extents from `scales` are worked out in f32, as in ONNX Runtime, so 10 scaled by 0.7 is 7.
// - So are the places that `nearest` picks by `floor` or `ceil`.
// - With `sizes`, the `round_prefer` modes and the extents that keep an aspect ratio are exact.
// - With `scales` and `align_corners`, the last output lies on the last input, as the specification says. Two
//   of ONNX's own tests divide by the unrounded length, and differ.
#include <algorithm>
#include <cmath>

#include "generator/base/dtype.h"
#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

/// What a node asks for. It has either sizes or scales, one for each of the axes.
struct ResizeRequest {
  std::string mode;
  std::string coordinates;
  std::string nearest;
  Dims axes = {};
  Extents sizes = {};
  std::vector<double> scales = {};
};

std::vector<double> baked_reals(Translation& t, std::size_t position) {
  std::vector<double> numbers;
  for (const Scalar& element : t.baked_list(position)) numbers.push_back(to_double(element));
  return numbers;
}

OpSpec resize_op(const ResizeRequest& request) {
  const bool is_shifted = request.coordinates == "tf_half_pixel_for_nn";
  if (is_shifted && (request.mode != "nearest" || request.nearest != "floor"))
    leave_out("tf_half_pixel_for_nn is supported only for the mode nearest with floor");
  OpSpec op("resize");
  op.unless_empty("shape", request.sizes).unless_empty("scales", request.scales).with("axes", request.axes);
  // To shift by a half and round down is to round a half up.
  return op.with("mode", request.mode)
      .with("coordinates", is_shifted ? "half_pixel" : request.coordinates)
      .with("nearest", is_shifted ? "round_prefer_ceil" : request.nearest);
}

/// PyTorch and ONNX Runtime round each step to f32, which `floor` and `ceil` can turn into another element.
/// This gathers along one of the axes at those places.
ValueId nearest_in_f32(Translation& t, ValueId x, const ResizeRequest& request, std::size_t i,
                       const Extent& to) {
  const Extent from = t.dims(x)[wrap_axis(request.axes[i], t.dims(x).size())];
  const auto whole = [&](const Extent& number) { return t.extents({}, {number}); };
  const auto real = [&](const Extent& number) { return t.cast(whole(number), DType::f32); };
  const ValueId scale = request.scales.empty() ? t.apply("div", {real(to), real(larger(from, 1))})
                                               : t.filled(DType::f32, {}, request.scales[i]);
  const auto shifted = [&](ValueId id, double by) { return t.apply("add", {id, t.scalar_like(id, by)}); };
  ValueId place = t.cast(t.positions(to), DType::f32);
  place = t.apply("div", {request.coordinates == "asymmetric" ? place : shifted(place, 0.5), scale});
  if (request.coordinates.ends_with("half_pixel")) place = shifted(place, -0.5);
  place = t.cast(t.apply(request.nearest.c_str(), {place}), DType::i64);
  const bool keeps_first = request.coordinates == "pytorch_half_pixel";
  const Extent last = excess(from - 1) * (keeps_first ? any_of(excess(to - 1)) : 1);
  place = t.apply("min", {t.apply("max", {place, whole(0)}), whole(last)});
  return t.apply(OpSpec("gather").with("axis", request.axes[i]), {x, place});
}

/// `exact` is what `resize` gives, which serves wherever f32 cannot pick other elements.
ValueId as_exporters_round(Translation& t, const ResizeRequest& request, ValueId exact) {
  if (request.mode != "nearest" || request.nearest.starts_with("round") ||
      !is_one_of(request.coordinates,
                 {"asymmetric", "half_pixel", "pytorch_half_pixel", "tf_half_pixel_for_nn"}))
    return exact;
  ValueId x = t.input(0);
  std::vector<std::pair<std::size_t, Extent>> changes;
  bool is_whole = true;
  for (std::size_t i = 0; i < request.axes.size(); ++i) {
    const std::int64_t axis = wrap_axis(request.axes[i], t.dims(x).size());
    const Extent& from = t.dims(x)[axis];
    const Extent& to = t.dims(exact)[axis];
    if (from == to && (request.scales.empty() || request.scales[i] == 1)) continue;
    if (from == 0 || to == 0 || surely_below(longest_table, larger(from, to))) return exact;
    changes.emplace_back(i, to);
    is_whole &= request.scales.empty() ? exact_quotient(to, from).has_value()
                                       : request.scales[i] == std::trunc(request.scales[i]);
  }
  if (is_whole) return exact;
  for (const auto& [i, to] : changes) x = nearest_in_f32(t, x, request, i, to);
  return x;
}

ValueId resized(Translation& t, const OpSpec& op, const ResizeRequest& request) {
  const DType dtype = t.dtype(t.input(0));
  if (request.mode != "nearest" && !is_float(dtype) && bytes_of(dtype) > 2)
    leave_out("{} is not supported", name_of(dtype));
  return t.apply(op, {t.input(0)});
}

/// Upsample, and Resize in opset 10.
Values translate_scaling(Translation& t) {
  const std::string mode = t.choice("mode", {"nearest", "linear", "bilinear"});
  const bool has_attribute = t.node().op == "Upsample" && t.opset() < 9;
  ResizeRequest request{mode == "nearest" ? mode : "linear", "asymmetric", "floor"};
  request.axes = axes_between(0, t.dims(t.input(0)).size());
  request.scales =
      has_attribute ? t.attribute<std::vector<double>>("scales").value_or(request.scales) : baked_reals(t, 1);
  const auto shrinks = [](double scale) { return scale < 1; };
  if (mode == "nearest" && std::ranges::any_of(request.scales, shrinks)) {
    if (std::ranges::any_of(request.scales, [](double scale) { return scale > 1; }))
      leave_out("before opset 11, growing one axis and shrinking another is not supported");
    request.nearest = "ceil";
  }
  return {as_exporters_round(t, request, resized(t, resize_op(request), request))};
}

Values translate_resize(Translation& t) {
  if (t.opset() < 11) return translate_scaling(t);
  ResizeRequest request{
      t.choice("mode", {"nearest", "linear", "cubic"}),
      t.choice("coordinate_transformation_mode",
               {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
      t.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      t.attribute<Dims>("axes").value_or(axes_between(0, t.dims(t.input(0)).size()))};
  const std::string policy = t.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const bool has_sizes = t.has_input(3) && t.dims(t.input(3)) != Extents{0};
  if (has_sizes) request.sizes = t.baked_extents(3);
  if (!has_sizes) request.scales = baked_reals(t, 2);
  OpSpec op = resize_op(request);
  const bool keeps_ratio = has_sizes && policy != "stretch";
  for (std::size_t i = 0; keeps_ratio && i < std::min(request.axes.size(), request.sizes.size()); ++i) {
    const Extents& dims = t.dims(t.input(0));
    t.number(dims[wrap_axis(request.axes[i], dims.size())], "an extent that it resizes");
    t.number(request.sizes[i], "an extent that it gives");
  }
  if (keeps_ratio) op.with("aspect_ratio", policy);
  op.with("antialias", t.integer("antialias", 0) != 0)
      .with("cubic_coefficient", t.attribute<double>("cubic_coeff_a"))
      .with("exclude_outside", t.integer("exclude_outside", 0) != 0);
  const double outside = t.real("extrapolation_value", 0);
  if (request.coordinates == "tf_crop_and_resize")
    op.with("roi", baked_reals(t, 1)).with("extrapolation_value", outside);
  const ValueId exact = resized(t, op, request);
  return {keeps_ratio ? exact : as_exporters_round(t, request, exact)};
}

}  // namespace

std::vector<OnnxOp> resize_ops() {
  return {{"Resize", 10, 4, translate_resize}, {"Upsample", 7, 2, translate_scaling}};
}

}  // namespace kiln::importer
