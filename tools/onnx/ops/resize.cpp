// Resize, as a gather along each axis at places that are worked out here.
#include <algorithm>
#include <cmath>

#include "tools/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

/// `after` elements for every `before`.
struct Ratio {
  std::int64_t after;
  std::int64_t before;

  template <typename Real>
  Real value() const {
    return static_cast<Real>(after) / static_cast<Real>(before);
  }
};

/// A model gives a scale as an f32, or implies an exact one by its sizes.
using Scale = std::variant<float, Ratio>;

struct ResizedAxis {
  std::int64_t axis;
  std::int64_t from;
  std::int64_t to;
  float scale;
  std::optional<Ratio> exact_scale;
};

/// What is asked of one axis. With no scale, that is the ratio of the extents.
struct ResizeRequest {
  std::int64_t axis;
  Extent from;
  Extent to;
  std::optional<Scale> scale;
};

/// The product is rounded to f32, as in ONNX Runtime, so that 10 scaled by 0.7 is the 7 that was meant.
Extent scaled_extent(Translation& t, const Extent& from, float scale) {
  if (scale >= 1 && scale == std::trunc(scale)) return from * to_integer(double{scale});
  int exponent = 0;
  if (!from.is_fixed() && std::frexp(scale, &exponent) == 0.5F)
    return floor_div(from, to_integer(1.0 / scale));
  return to_integer(double{scale * t.number(from, "with this scale, the extent")});
}

/// Gives every axis the smallest or the largest of the scales. A new extent's half rounds up.
void keep_aspect_ratio(Translation& t, std::vector<ResizeRequest>& requests, bool takes_largest) {
  std::vector<Ratio> ratios;
  for (const ResizeRequest& request : requests) {
    ratios.push_back({t.number(request.to, "an extent that it gives"),
                      t.number(request.from, "an extent that it resizes")});
    if (ratios.back().before == 0) return;
  }
  std::ranges::sort(ratios, {}, &Ratio::value<double>);
  for (ResizeRequest& request : requests) {
    const Ratio ratio = takes_largest ? ratios.back() : ratios.front();
    request.to = floor_div(request.from * ratio.after + ratio.before / 2, ratio.before);
    request.scale = ratio;
  }
}

std::vector<ResizeRequest> resize_requests(Translation& t) {
  const Extents& dims = t.dims(t.input(0));
  const Dims axes = t.attribute<Dims>("axes").value_or(axes_between(0, dims.size()));
  const bool has_sizes = t.has_input(3) && t.dims(t.input(3)) != Extents{0};
  const std::string policy = t.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (!has_sizes && t.attribute<std::string>("coordinate_transformation_mode") == "tf_crop_and_resize")
    leave_out("coordinate_transformation_mode=tf_crop_and_resize is not supported");
  const Extents sizes = has_sizes ? t.baked_extents(3) : Extents{};
  const std::vector<Scalar> scales = has_sizes ? std::vector<Scalar>{} : t.baked_list(2);
  if (const std::size_t count = sizes.size() + scales.size(); count != axes.size())
    refuse("it has {} scales or sizes for {} axes", count, axes.size());
  std::vector<ResizeRequest> requests;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t axis = wrap_axis(axes[i], dims.size());
    const auto scale = has_sizes ? std::nullopt : std::optional(static_cast<float>(to_double(scales[i])));
    const Extent to = scale ? scaled_extent(t, dims[axis], *scale) : sizes[i];
    if (surely_below(to, 0) || (surely_below(0, to) && dims[axis] == 0))
      refuse("an extent of {} cannot become {}", dims[axis], to);
    t.assume_at_most(0, to);
    requests.push_back({axis, dims[axis], excess(to), scale});
  }
  if (has_sizes && policy != "stretch") keep_aspect_ratio(t, requests, policy == "not_smaller");
  return requests;
}

ResizedAxis with_numbers(Translation& t, const ResizeRequest& request) {
  const std::int64_t from = t.number(request.from, "an extent that it resizes");
  const std::int64_t to = t.number(request.to, "an extent that it gives");
  const Scale scale = request.scale.value_or(Ratio{to, from});
  if (const auto* ratio = std::get_if<Ratio>(&scale))
    return {request.axis, from, to, ratio->value<float>(), *ratio};
  return {request.axis, from, to, std::get<float>(scale), std::nullopt};
}

/// With each step rounded as in ONNX Runtime, so that `floor` and `ceil` pick the elements that it does.
float source_coordinate(const std::string& mode, const ResizedAxis& axis, float place) {
  if (mode == "asymmetric") return place / axis.scale;
  if (mode == "tf_half_pixel_for_nn") return (place + 0.5F) / axis.scale;
  if (axis.to == 1 && (mode == "align_corners" || mode == "pytorch_half_pixel")) return 0;
  if (mode == "align_corners") return place * (axis.from - 1) / (axis.to - 1);
  if (mode != "half_pixel_symmetric") return (place + 0.5F) / axis.scale - 0.5F;
  const float centring = axis.from / 2.0F * (1 - axis.to / (axis.scale * axis.from));
  return static_cast<float>(centring + (place + 0.5) / axis.scale - 0.5);
}

/// The same as one quotient of whole numbers, so that an exact half comes out as one.
double exact_coordinate(const std::string& mode, const ResizedAxis& axis, Ratio scale, double place) {
  if (axis.to == 1 && (mode == "align_corners" || mode == "pytorch_half_pixel")) return 0;
  if (mode == "align_corners") return place * (axis.from - 1) / (axis.to - 1);
  double halves = (2 * place + (mode == "asymmetric" ? 0 : 1)) * scale.before;
  if (mode != "asymmetric" && mode != "tf_half_pixel_for_nn") halves -= scale.after;
  if (mode == "half_pixel_symmetric") halves += 1.0 * axis.from * scale.after - 1.0 * axis.to * scale.before;
  return halves / (2.0 * scale.after);
}

double nearest_place(const std::string& mode, const std::string& rounding, const ResizedAxis& axis,
                     std::int64_t place) {
  const float rounded = source_coordinate(mode, axis, place);
  if (rounding == "floor") return std::floor(rounded);
  if (rounding == "ceil") return std::ceil(rounded);
  const double coordinate =
      axis.exact_scale ? exact_coordinate(mode, axis, *axis.exact_scale, place) : rounded;
  // An f32 scale is itself rounded, so a coordinate that is all but a half counts as a tie.
  const double slack = axis.exact_scale ? 0 : 1e-6;
  return rounding == "round_prefer_ceil" ? std::floor(coordinate + 0.5 + slack)
                                         : std::ceil(coordinate - 0.5 - slack);
}

ValueId repeat_each(Translation& t, ValueId x, std::int64_t axis, const Extent& times) {
  Extents apart = t.dims(x);
  apart.insert(apart.begin() + axis + 1, 1);
  const ValueId opened = t.reshape(x, apart);
  apart[axis + 1] = times;
  Extents joined = t.dims(x);
  joined[axis] *= times;
  return t.reshape(t.apply(OpSpec("broadcast").with("shape", apart), {opened}), joined);
}

/// Whole repeats need no table of places.
ValueId take_places(Translation& t, ValueId x, const ResizedAxis& axis, const Dims& places) {
  bool repeats = axis.to > 0 && axis.to % axis.from == 0 && t.dims(x).size() < max_rank;
  for (std::int64_t i = 0; repeats && i < axis.to; ++i) repeats = places[i] == i / (axis.to / axis.from);
  if (repeats) return repeat_each(t, x, axis.axis, axis.to / axis.from);
  return t.apply(OpSpec("gather").with("axis", axis.axis),
                 {x, t.list(DType::i64, {places.begin(), places.end()})});
}

/// Whether `nearest` repeats each element when it grows any extent by a whole factor.
bool always_repeats(const std::string& mapping, const std::string& rounding) {
  if (mapping == "asymmetric" || mapping == "tf_half_pixel_for_nn") return rounding == "floor";
  return mapping != "align_corners" && rounding.starts_with("round");
}

ValueId take_nearest(Translation& t, ValueId x, const ResizedAxis& axis, const std::string& mapping,
                     const std::string& rounding) {
  Dims places;
  for (std::int64_t place = 0; place < axis.to; ++place) {
    const double nearest = nearest_place(mapping, rounding, axis, place);
    places.push_back(static_cast<std::int64_t>(std::clamp<double>(nearest, 0, axis.from - 1)));
  }
  return take_places(t, x, axis, places);
}

ValueId interpolate(Translation& t, ValueId x, const ResizedAxis& axis, const std::string& mapping) {
  Dims below;
  Dims above;
  std::vector<Scalar> weights;
  for (std::int64_t place = 0; place < axis.to; ++place) {
    const float coordinate = std::clamp<float>(source_coordinate(mapping, axis, place), 0, axis.from - 1);
    below.push_back(std::min(static_cast<std::int64_t>(coordinate), axis.from - 1));
    above.push_back(std::min(below.back() + 1, axis.from - 1));
    weights.emplace_back(double{coordinate - below.back()});
  }
  Extents along(t.dims(x).size() - axis.axis, 1);
  along.front() = axis.to;
  const ValueId weight = t.reshape(t.list(DType::f32, weights), along);
  const ValueId rest = t.apply("sub", {t.scalar_like(weight, 1), weight});
  return t.apply("add", {t.apply("mul", {take_places(t, x, axis, below), rest}),
                         t.apply("mul", {take_places(t, x, axis, above), weight})});
}

}  // namespace

Extents resized_dims(Translation& t) {
  Extents dims = t.dims(t.input(0));
  for (const ResizeRequest& request : resize_requests(t)) dims[request.axis] = request.to;
  return dims;
}

Values translate_resize(Translation& t) {
  const bool is_linear = t.choice("mode", {"nearest", "linear"}) == "linear";
  const std::string mapping =
      t.choice("coordinate_transformation_mode", {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                                  "align_corners", "asymmetric", "tf_half_pixel_for_nn"});
  const std::string rounding =
      t.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  t.require("antialias", 0);
  // These belong to the cubic mode and to cropping.
  for (const std::string_view name : {"cubic_coeff_a", "exclude_outside", "extrapolation_value"})
    t.skip(name);

  ValueId x = is_linear ? t.widen(t.input(0)) : t.input(0);
  for (const ResizeRequest& request : resize_requests(t)) {
    if (!request.from.is_fixed()) {
      const Extent times = exact_quotient(request.to, request.from).value_or(0);
      if (times == 1) continue;
      if (times.is_fixed() && times != 0 && !is_linear && always_repeats(mapping, rounding)) {
        x = repeat_each(t, x, request.axis, times);
        continue;
      }
    }
    const ResizedAxis axis = with_numbers(t, request);
    if (axis.to == axis.from && (axis.scale == 1 || axis.to == 0)) continue;
    if (std::max(axis.from, axis.to) > longest_table)
      leave_out("extents above {} are not supported", longest_table);
    x = is_linear ? interpolate(t, x, axis, mapping) : take_nearest(t, x, axis, mapping, rounding);
  }
  return {t.cast(x, t.dtype(t.input(0)))};
}

}  // namespace kiln::importer
