#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ops/resampling.h"

namespace kiln {
namespace {

Filter read_filter(OpContext& op, Interpolation mode) {
  const DType dtype = op.inputs()[0].dtype;
  if (arithmetic_type(dtype) != DType::f32 && !(is_integer(dtype) && bytes_of(dtype) <= 2))
    refuse("to interpolate, x must be f32, f16, bf16 or an integer of 8 or 16 bits, not {}", name_of(dtype));
  const bool is_cubic = mode == Interpolation::cubic;
  const bool antialiases = op.flag("antialias");
  // Of two taps, the one inside weighs 1 either way.
  return {is_cubic, is_cubic ? op.number("cubic_coefficient") : 0, antialiases,
          (is_cubic || antialiases) && op.flag("exclude_outside")};
}

flow::ValueId resampled(OpContext& op, const std::vector<ResizedAxis>& axes) {
  flow::Builder& flow = op.flow();
  const ValueType& result = op.outputs()[0];
  const auto mode = op.choice<Interpolation>("mode");
  const bool is_nearest = mode == Interpolation::nearest;
  const Nearest rounding = is_nearest ? op.choice<Nearest>("nearest") : Nearest{};
  const Filter filter = is_nearest ? Filter{} : read_filter(op, mode);
  if (result.element_count() == 0) return flow.constant("nothing", result.dtype, 0, result.dims);
  if (axes.empty()) return op.input(0);
  if (is_nearest) return take_nearest(op, axes, rounding);
  const flow::ValueId blend = interpolate(op, axes, filter);
  if (is_float(result.dtype)) return flow.narrow(blend, result.dtype);
  return flow.cast("level", result.dtype, flow.apply("whole", ir::Op::round, {blend}));
}

void lower_resize(OpContext& op) {
  const ValueType& data = op.inputs()[0];
  const std::vector<ResizedAxis> axes = read_resized_axes(op);
  const std::uint64_t fill =
      op.has("roi") ? op.stored_value("extrapolation_value", data.dtype, zero_of(data)) : 0;
  op.add_result(extrapolate(op.flow(), resampled(op, axes), axes, fill));
}

/// The same ratio to one of the input's extents, or else a fraction of it that is rounded either way.
Extents resize_meanings(const ListEntry& entry) {
  Extents meanings;
  for (std::size_t axis = entry.dims.size(); axis-- > 0;) {
    const std::int64_t value = entry.values[axis];
    if (entry.dims[axis].is_fixed() || value == 0 || entry.number <= 0) continue;
    meanings.push_back(floor_div(entry.dims[axis] * entry.number, value));
    if (entry.number > value) continue;
    meanings.push_back(floor_div(entry.dims[axis], value / entry.number));
    meanings.push_back(ceil_div(entry.dims[axis], ceil_div(value, entry.number)));
  }
  return meanings;
}

}  // namespace

OpList resize_ops() {
  Attribute roi = attribute::reals(
      "roi", "For `tf_crop_and_resize`, where each axis starts and then where each ends, from 0 to 1.");
  roi.longest *= 2;
  return {{"resize",
           "Samples x at other extents. Give `shape` or `scales`. Interpolated integers round to even and "
           "saturate.",
           OpFamily::other,
           {{"x"}},
           {attribute::extents("shape", "The new extent of each of the axes.").from(0),
            attribute::reals("scales", "What each of the axes grows by. The new extent is rounded down."),
            attribute::integers("axes", "The axes to resize. By default all."),
            attribute::choice("mode", {"nearest", "linear", "cubic"},
                              "How an element is made from its neighbours."),
            attribute::choice("coordinates",
                              {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                               "asymmetric", "tf_crop_and_resize"},
                              "Where each element of the output lies in the input."),
            attribute::flag("antialias",
                            "Whether `linear` and `cubic` widen their filter along axes that shrink."),
            attribute::choice("nearest", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"},
                              "How `nearest` rounds a place."),
            attribute::real("cubic_coefficient", -0.75, "The cubic filter's slope at a distance of 1."),
            attribute::flag("exclude_outside",
                            "Whether neighbours outside x are left out. Else its edge stands for them."),
            attribute::choice(
                "aspect_ratio", {"stretch", "not_larger", "not_smaller"},
                "The last two give all axes one scale, so that the output fits in `shape` or covers it."),
            roi,
            attribute::element("extrapolation_value",
                               "For places that `roi` puts outside x. By default 0, or the zero point.")},
           lower_resize,
           {},
           resize_meanings}};
}

Op op::resize(const ResizeOptions& options) {
  return OpSpec("resize")
      .unless_empty("shape", options.shape)
      .unless_empty("scales", options.scales)
      .unless_empty("axes", options.axes)
      .with("mode", options.mode)
      .with("coordinates", options.coordinates)
      .with("antialias", options.antialias)
      .with("nearest", options.nearest)
      .with("cubic_coefficient", AttributeValue(options.cubic_coefficient))
      .with("exclude_outside", options.exclude_outside)
      .with("aspect_ratio", options.aspect_ratio)
      .unless_empty("roi", options.roi)
      .with("extrapolation_value", options.extrapolation_value)
      .finish();
}

}  // namespace kiln
