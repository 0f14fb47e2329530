#include "generator/ops/resize_axes.h"

#include <numeric>

#include "generator/base/arithmetic.h"
#include "generator/base/fraction.h"

namespace kiln {
namespace {

/// The part of an axis that is resized, in shares of the distance between its first and last elements.
struct Crop {
  std::int64_t start = 0;
  std::int64_t end = 1;
  std::int64_t denominator = 1;
};

Ratio in_lowest_terms(const Extent& numerator, const Extent& denominator) {
  if (numerator == 0 || denominator == 0) return {1};
  if (numerator.is_fixed() && denominator.is_fixed()) {
    const std::int64_t shared = std::gcd(numerator.number(), denominator.number());
    return {numerator.number() / shared, denominator.number() / shared};
  }
  if (const std::optional<Extent> times = exact_quotient(numerator, denominator)) return {*times};
  if (const std::optional<Extent> times = exact_quotient(denominator, numerator)) return {1, *times};
  return {numerator, denominator};
}

std::vector<int> read_axes(OpContext& op) {
  const std::size_t rank = op.inputs()[0].dims.size();
  std::vector<std::int64_t> all(rank);
  std::iota(all.begin(), all.end(), 0);
  std::vector<int> axes;
  for (const std::int64_t given : op.integers("axes", all)) {
    const int axis = op.resolve_axis("axes", given, rank);
    if (std::ranges::count(axes, axis) > 0) refuse_key("axes", "axes has axis {} twice", axis);
    axes.push_back(axis);
  }
  if (!std::ranges::equal(axes, all)) op.record("axes", Extents(axes.begin(), axes.end()));
  return axes;
}

void check_entries(const OpContext& op, std::string_view key, std::size_t given, std::size_t wanted) {
  if (given == wanted) return;
  if (op.has("axes")) refuse_key(key, "{} has {} entries, but these axes need {}", key, given, wanted);
  refuse_key(key, R"({} has {} entries, but x, {}, needs {}; to resize only some axes, list them in "axes")",
             key, given, to_string(op.inputs()[0]), wanted);
}

std::vector<Fraction> read_fractions(OpContext& op, std::string_view key, std::size_t count, float least) {
  constexpr float most = 1e6F;
  std::vector<double> numbers = op.given<std::vector<double>>(key);
  check_entries(op, key, numbers.size(), count);
  std::vector<Fraction> fractions;
  for (double& number : numbers) {
    if (!(number >= least && number <= most))
      refuse_key(key, "{} must hold numbers from {} to {}, not {}", key, least, most, number);
    fractions.push_back(intended_fraction(static_cast<float>(number)));
    number = static_cast<float>(number);
  }
  op.record(key, std::move(numbers));
  return fractions;
}

std::vector<Crop> read_crops(OpContext& op, std::size_t count, bool crops) {
  if (!op.has("roi")) return std::vector<Crop>(count);
  if (!crops) refuse_key("roi", R"("roi" needs the coordinates tf_crop_and_resize)");
  const std::vector<Fraction> ends = read_fractions(op, "roi", 2 * count, -1e6F);
  std::vector<Crop> result;
  for (std::size_t i = 0; i < count; ++i) {
    const std::int64_t denominator = std::lcm(ends[i].denominator, ends[count + i].denominator);
    const auto over_it = [&](Fraction end) {
      return (Extent(end.numerator) * (denominator / end.denominator)).number();
    };
    result.push_back({over_it(ends[i]), over_it(ends[count + i]), denominator});
  }
  return result;
}

/// Gives every axis the smallest or the largest of the scales. A new extent's half rounds up.
void keep_aspect_ratio(std::vector<ResizedAxis>& axes, bool takes_largest) {
  std::optional<Ratio> kept;
  for (const ResizedAxis& axis : axes) {
    if (!axis.from.is_fixed() || !axis.to.is_fixed() || axis.from == 0)
      refuse_key(
          "aspect_ratio",
          "to keep the aspect ratio, axis {} must go from a number above 0 to a number, not from {} to {}",
          axis.axis, axis.from, axis.to);
    if (!kept || surely_below(kept->numerator * axis.from, axis.to * kept->denominator) == takes_largest)
      kept = {axis.to, axis.from};
  }
  for (ResizedAxis& axis : axes) {
    const auto [numerator, denominator] = kept.value();
    axis.to = floor_div(2 * axis.from * numerator + denominator, 2 * denominator);
    axis.scale = in_lowest_terms(numerator, denominator);
  }
}

std::vector<ResizedAxis> axes_with_shape(OpContext& op, const std::vector<int>& listed) {
  const Extents shape = op.extents("shape");
  check_entries(op, "shape", shape.size(), listed.size());
  op.record("shape", shape);
  std::vector<ResizedAxis> axes;
  for (const int axis : listed) {
    const Extent& from = op.inputs()[0].dims[axis];
    const Extent& wanted = shape[axes.size()];
    const Extent to = op.as_extent("shape", wanted, fmt::format("axis {} cannot become {}", axis, wanted));
    axes.push_back({axis, from, to, in_lowest_terms(to, from)});
  }
  if (const auto policy = op.choice<AspectRatio>("aspect_ratio"); policy != AspectRatio::stretch)
    keep_aspect_ratio(axes, policy == AspectRatio::not_smaller);
  return axes;
}

std::vector<ResizedAxis> axes_with_scales(OpContext& op, const std::vector<int>& listed,
                                          const std::vector<Crop>& crops) {
  if (op.choice<AspectRatio>("aspect_ratio") != AspectRatio::stretch)
    refuse_key("aspect_ratio", R"("aspect_ratio" goes with "shape", not with "scales")");
  const std::vector<Fraction> scales = read_fractions(op, "scales", listed.size(), 1e-6F);
  std::vector<ResizedAxis> axes;
  for (std::size_t i = 0; i < listed.size(); ++i) {
    const Extent& from = op.inputs()[0].dims[listed[i]];
    const Ratio scale{scales[i].numerator, scales[i].denominator};
    const Extent length = Extent(crops[i].end) - crops[i].start;
    if (length.is_negative())
      refuse_key("roi", R"(roi runs backwards along axis {}, which needs "shape")", listed[i]);
    const Extent to = floor_div(from * length * scale.numerator, scale.denominator * crops[i].denominator);
    axes.push_back({listed[i], from, to, scale});
  }
  return axes;
}

Places places_of(const ResizedAxis& axis, Coordinates coordinates, const Crop& crop) {
  const auto& [grown, given] = axis.scale;
  const Extent last = excess(axis.from - 1);
  const Extent gaps = larger(axis.to - 1, 1);
  const Extent has_gaps = axis.to.least_above_zero() > 1 ? 1 : any_of(excess(axis.to - 1));
  Places centres{given - grown, 2 * given, 2 * grown};
  switch (coordinates) {
    case Coordinates::half_pixel: break;
    case Coordinates::half_pixel_symmetric:
      return {centres.first + axis.from * grown - axis.to * given, centres.step, centres.denominator};
    case Coordinates::pytorch_half_pixel:
      return {centres.first * has_gaps, centres.step, centres.denominator};
    case Coordinates::align_corners: return {0, last, gaps};
    case Coordinates::asymmetric: return {0, given, grown};
    case Coordinates::tf_crop_and_resize: {
      // A lone element lies in the middle.
      const Extent length = Extent(crop.end) - crop.start;
      return {(2 * gaps * crop.start + (1 - has_gaps) * length) * last, 2 * length * last,
              2 * gaps * crop.denominator};
    }
  }
  return centres;
}

}  // namespace

std::vector<ResizedAxis> read_resized_axes(OpContext& op) {
  if (op.has("shape") == op.has("scales")) refuse(R"(give either "shape" or "scales")");
  const ValueType& data = op.inputs()[0];
  const std::vector<int> listed = read_axes(op);
  const auto coordinates = op.choice<Coordinates>("coordinates");
  const std::vector<Crop> crops =
      read_crops(op, listed.size(), coordinates == Coordinates::tf_crop_and_resize);
  std::vector<ResizedAxis> axes =
      op.has("shape") ? axes_with_shape(op, listed) : axes_with_scales(op, listed, crops);

  flow::Dims dims = data.dims;
  for (const ResizedAxis& axis : axes) {
    op.flow().require_at_most(any_of(axis.to), any_of(axis.from),
                              fmt::format("axis {} of x, {}, is empty, so it cannot become {}", axis.axis,
                                          to_string(data), axis.to));
    dims[axis.axis] = axis.to;
  }
  op.set_moved_output(std::move(dims));

  std::vector<ResizedAxis> changed;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    ResizedAxis& axis = axes[i];
    const Crop& crop = crops[i];
    const bool is_whole = crop.start == 0 && crop.end == crop.denominator;
    // A scale other than 1 shifts the places even where it leaves the extent.
    if (is_whole && axis.to == axis.from && axis.scale.numerator == axis.scale.denominator) continue;
    const auto gap = [](const Extent& left, const Extent& right) {
      return excess(left - right) + excess(right - left);
    };
    const auto& [grown, given] = axis.scale;
    if (is_whole && may_equal(axis.to, axis.from) && may_equal(grown, given))
      axis.is_kept = excess(1 - gap(axis.to, axis.from) - gap(grown, given));
    axis.places = places_of(axis, coordinates, crop);
    axis.extrapolates =
        std::min(crop.start, crop.end) < 0 || std::max(crop.start, crop.end) > crop.denominator;
    changed.push_back(std::move(axis));
  }
  std::ranges::sort(changed, {}, &ResizedAxis::axis);
  return changed;
}

}  // namespace kiln
