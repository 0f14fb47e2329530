// Resize, as a gather along each axis at places that are worked out here.
#include <algorithm>
#include <cmath>

#include "tools/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

struct ResizedAxis {
  std::int64_t axis;
  std::int64_t from;
  std::int64_t to;
  float scale;
};

std::vector<ResizedAxis> resized_axes(Translation& t) {
  const Dims& dims = t.dims(t.input(0));
  const Dims axes = t.attribute<Dims>("axes").value_or(axes_between(0, dims.size()));
  const bool has_sizes = t.has_input(3) && t.dims(t.input(3)) != Dims{0};
  if (has_sizes) t.choice("keep_aspect_ratio_policy", {"stretch"});
  t.skip("keep_aspect_ratio_policy");
  if (!has_sizes && t.attribute<std::string>("coordinate_transformation_mode") == "tf_crop_and_resize")
    leave_out("coordinate_transformation_mode=tf_crop_and_resize is not supported");
  const std::vector<Scalar> given = t.baked_list(has_sizes ? 3 : 2);
  if (given.size() != axes.size()) refuse("it has {} scales or sizes for {} axes", given.size(), axes.size());
  std::vector<ResizedAxis> resized;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t axis = wrap_axis(axes[i], dims.size());
    const auto number = static_cast<float>(to_double(given[i]));
    const std::int64_t to = to_integer(has_sizes ? given[i] : double{number * dims[axis]});
    if (to < 0 || (to > 0 && dims[axis] == 0)) refuse("an extent of {} cannot become {}", dims[axis], to);
    resized.push_back({axis, dims[axis], to, has_sizes ? number / dims[axis] : number});
  }
  return resized;
}

/// In f32, as runtimes do it: a tie in `nearest` must fall the same way.
float source_coordinate(const std::string& mode, const ResizedAxis& axis, float place) {
  if (mode == "asymmetric") return place / axis.scale;
  if (mode == "tf_half_pixel_for_nn") return (place + 0.5F) / axis.scale;
  if (axis.to == 1 && (mode == "align_corners" || mode == "pytorch_half_pixel")) return 0;
  if (mode == "align_corners") return place * (axis.from - 1) / (axis.to - 1);
  const float centring = mode == "half_pixel_symmetric" ? (axis.from - axis.to / axis.scale) / 2 : 0;
  return centring + (place + 0.5F) / axis.scale - 0.5F;
}

float nearest_place(const std::string& rounding, float coordinate) {
  if (rounding == "floor") return std::floor(coordinate);
  if (rounding == "ceil") return std::ceil(coordinate);
  return rounding == "round_prefer_ceil" ? std::floor(coordinate + 0.5F) : std::ceil(coordinate - 0.5F);
}

/// Whole repeats need no table of places.
ValueId take_places(Translation& t, ValueId x, const ResizedAxis& axis, const Dims& places) {
  bool repeats = axis.to > 0 && axis.to % axis.from == 0 && t.dims(x).size() < max_rank;
  for (std::int64_t i = 0; repeats && i < axis.to; ++i) repeats = places[i] == i / (axis.to / axis.from);
  if (!repeats)
    return t.apply(OpText("gather").with("axis", axis.axis),
                   {x, t.list(DType::i64, {places.begin(), places.end()})});
  Dims apart = t.dims(x);
  apart.insert(apart.begin() + axis.axis + 1, 1);
  const ValueId opened = t.reshape(x, apart);
  apart[axis.axis + 1] = axis.to / axis.from;
  Dims joined = t.dims(x);
  joined[axis.axis] = axis.to;
  return t.reshape(t.apply(OpText("broadcast").with("shape", apart), {opened}), joined);
}

ValueId interpolate(Translation& t, ValueId x, const ResizedAxis& axis,
                    const std::vector<float>& coordinates) {
  Dims below;
  Dims above;
  std::vector<Scalar> weights;
  for (const float coordinate : coordinates) {
    below.push_back(std::min(static_cast<std::int64_t>(coordinate), axis.from - 1));
    above.push_back(std::min(below.back() + 1, axis.from - 1));
    weights.emplace_back(double{coordinate - below.back()});
  }
  Dims along(t.dims(x).size() - axis.axis, 1);
  along.front() = axis.to;
  const ValueId weight = t.reshape(t.list(DType::f32, weights), along);
  const ValueId rest = t.apply("sub", {t.scalar_like(weight, 1), weight});
  return t.apply("add", {t.apply("mul", {take_places(t, x, axis, below), rest}),
                         t.apply("mul", {take_places(t, x, axis, above), weight})});
}

}  // namespace

Dims resized_dims(Translation& t) {
  Dims dims = t.dims(t.input(0));
  for (const ResizedAxis& axis : resized_axes(t)) dims[axis.axis] = axis.to;
  return dims;
}

Values translate_resize(Translation& t) {
  constexpr std::int64_t longest_table = 1 << 24;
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
  for (const ResizedAxis& axis : resized_axes(t)) {
    if (axis.to == axis.from && (axis.scale == 1 || axis.to == 0)) continue;
    if (std::max(axis.from, axis.to) > longest_table)
      leave_out("extents above {} are not supported", longest_table);
    std::vector<float> coordinates;
    Dims nearest;
    for (std::int64_t place = 0; place < axis.to; ++place) {
      coordinates.push_back(std::clamp<float>(source_coordinate(mapping, axis, place), 0, axis.from - 1));
      nearest.push_back(static_cast<std::int64_t>(nearest_place(rounding, coordinates.back())));
    }
    x = is_linear ? interpolate(t, x, axis, coordinates) : take_places(t, x, axis, nearest);
  }
  return {t.cast(x, t.dtype(t.input(0)))};
}

}  // namespace kiln::importer
