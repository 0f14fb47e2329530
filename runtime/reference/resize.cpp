// Resize, one axis at a time, at places that are exact fractions.
#include <utility>

#include "generator/base/dtype.h"
#include "generator/base/fraction.h"
#include "runtime/reference/bilinear.h"
#include "runtime/reference/ops.h"

namespace kiln::reference {
namespace {

class Rational {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor)
  Rational(Wide above = 0, Wide below = 1) {
    Wide shared = below;
    for (Wide rest = above; rest != 0;) shared = std::exchange(rest, shared % rest);
    if ((shared < 0) != (below < 0)) shared = -shared;
    above_ = above / shared;
    below_ = below / shared;
  }
  static Rational meant_by(double number) {
    const Fraction fraction = intended_fraction(static_cast<float>(number));
    return {fraction.numerator, fraction.denominator};
  }

  std::int64_t floor() const {
    return static_cast<std::int64_t>(above_ / below_ - (above_ % below_ < 0 ? 1 : 0));
  }
  std::int64_t ceil() const { return -Rational(-above_, below_).floor(); }
  double real() const { return static_cast<double>(above_) / static_cast<double>(below_); }

  friend Rational operator+(Rational x, Rational y) {
    return {x.above_ * y.below_ + y.above_ * x.below_, x.below_ * y.below_};
  }
  friend Rational operator-(Rational x, Rational y) { return x + y * Rational(-1); }
  friend Rational operator*(Rational x, Rational y) { return {x.above_ * y.above_, x.below_ * y.below_}; }
  friend Rational operator/(Rational x, Rational y) { return x * Rational(y.below_, y.above_); }
  friend bool operator<(Rational x, Rational y) { return (x - y).above_ < 0; }
  bool operator==(const Rational&) const = default;

 private:
  Wide above_;
  Wide below_;
};

struct Stretch {
  std::size_t axis;
  std::int64_t from;
  std::int64_t to = 0;
  Rational scale = 1;
  Rational start = 0;
  Rational end = 1;
  std::vector<Rational> places = {};
};

Rational place_of(const Stretch& s, const std::string& coordinates, std::int64_t i) {
  const Rational half(1, 2);
  if (coordinates == "asymmetric") return Rational(i) / s.scale;
  if (coordinates == "tf_crop_and_resize")
    return (s.to > 1 ? s.start + Rational(i, s.to - 1) * (s.end - s.start) : half * (s.start + s.end)) *
           Rational(s.from - 1);
  if (s.to == 1 && (coordinates == "align_corners" || coordinates == "pytorch_half_pixel")) return 0;
  if (coordinates == "align_corners") return Rational(i) * Rational(s.from - 1, s.to - 1);
  const Rational centre = (Rational(i) + half) / s.scale - half;
  return coordinates == "half_pixel_symmetric" ? centre + half * (Rational(s.from) - Rational(s.to) / s.scale)
                                               : centre;
}

std::vector<Stretch> read_stretches(const Call& call) {
  const Dims& dims = call[0].dims();
  Dims all(dims.size());
  std::iota(all.begin(), all.end(), 0);
  const Dims axes = call.list("axes", all);
  const auto scales = call.attributes.value("scales", Reals{});
  const auto roi = call.attributes.value("roi", Reals{});
  std::vector<Stretch> stretches;
  std::vector<Rational> ratios;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::size_t axis = axes[i] < 0 ? axes[i] + dims.size() : axes[i];
    Stretch& s = stretches.emplace_back(Stretch{axis, dims[axis]});
    if (!roi.empty()) {
      s.start = Rational::meant_by(roi[i]);
      s.end = Rational::meant_by(roi[axes.size() + i]);
    }
    if (scales.empty()) {
      s.to = call.list("shape")[i];
      s.scale = ratios.emplace_back(s.to, std::max<std::int64_t>(s.from, 1));
    } else {
      s.scale = Rational::meant_by(scales[i]);
      s.to = (Rational(s.from) * (s.end - s.start) * s.scale).floor();
    }
  }
  if (const std::string policy = call.attributes.value("aspect_ratio", "stretch"); policy != "stretch") {
    std::sort(ratios.begin(), ratios.end());
    for (Stretch& s : stretches) {
      s.scale = policy == "not_larger" ? ratios.front() : ratios.back();
      s.to = (s.scale * Rational(s.from) + Rational(1, 2)).floor();
    }
  }
  std::erase_if(stretches, [](const Stretch& s) {
    return s.to == s.from && s.scale == Rational(1) && s.start == Rational(0) && s.end == Rational(1);
  });
  return stretches;
}

/// Calls `visit(outer, i, length)` for each run of the elements that lie at index i of an axis.
void each_run(const Dims& dims, std::size_t axis, const auto& visit) {
  const std::size_t length = product(dims, axis + 1, dims.size());
  for (std::size_t outer = 0, count = product(dims, 0, axis); outer < count; ++outer) {
    for (std::int64_t i = 0; i < dims[axis]; ++i) visit(outer, i, length);
  }
}

Array nearest_along(const Array& x, const Stretch& s, const std::string& rounding) {
  Dims indices;
  for (const Rational& place : s.places) {
    const std::int64_t index = rounding == "floor"               ? place.floor()
                               : rounding == "ceil"              ? place.ceil()
                               : rounding == "round_prefer_ceil" ? (place + Rational(1, 2)).floor()
                                                                 : (place - Rational(1, 2)).ceil();
    indices.push_back(std::clamp<std::int64_t>(index, 0, s.from - 1));
  }
  Dims dims = x.dims();
  dims[s.axis] = s.to;
  Array y = x.like(dims);
  each_run(dims, s.axis, [&](std::size_t outer, std::int64_t i, std::size_t length) {
    y.copy((outer * s.to + i) * length, x, (outer * s.from + indices[i]) * length, length);
  });
  return y;
}

double cubic_weight(double d, double a) {
  if (d <= 1) return (a + 2) * d * d * d - (a + 3) * d * d + 1;
  return d < 2 ? a * d * d * d - 5 * a * d * d + 8 * a * d - 4 * a : 0;
}

/// Appends the neighbours of each place and their weights, and returns how many each place has.
std::size_t weigh_neighbours(const Call& call, const Stretch& s, Dims& indices, Estimates& weights) {
  const bool is_cubic = call.attributes["mode"] == "cubic";
  const bool excludes = call.attributes.value("exclude_outside", false);
  const double a = call.attributes.value("cubic_coefficient", -0.75F);
  const Rational scale =
      call.attributes.value("antialias", false) ? std::min(s.scale, Rational(1)) : Rational(1);
  const std::int64_t reach = (Rational(is_cubic ? 2 : 1) / scale).ceil();
  for (const Rational& place : s.places) {
    const std::size_t first = weights.middles.size();
    const double fraction = (place - Rational(place.floor())).real();
    double total = 0;
    for (std::int64_t tap = 1 - reach; tap <= reach; ++tap) {
      const std::int64_t index = place.floor() + tap;
      const double distance = std::fabs(static_cast<double>(tap) - fraction) * scale.real();
      const bool counts =
          indices.emplace_back(std::clamp<std::int64_t>(index, 0, s.from - 1)) == index || !excludes;
      total += weights.middles.emplace_back(!counts    ? 0
                                            : is_cubic ? cubic_weight(distance, a)
                                                       : std::max(1 - distance, 0.0));
    }
    // A weight in f32 is off by a few ulps of 1, and so is each term of the total that divides it.
    const double error = (is_cubic ? 6 * std::max(std::fabs(a), 1.0) : 2) * ulp / std::fabs(total);
    for (std::size_t i = first; i < weights.middles.size(); ++i) {
      weights.middles[i] /= total;
      weights.radii.push_back(error * (1 + 2 * static_cast<double>(reach) * std::fabs(weights.middles[i])));
    }
  }
  return 2 * reach;
}

Array rounded_levels(const Array& reals, const TensorType& type) {
  Array y = Array::bounded(type);

  for (std::size_t i = 0; i < y.count(); ++i)
    y.set(i, truncated(through(reals.real(i), [](double v) { return std::nearbyint(v); }), y.full_range()));
  return y;
}

Array interpolated(const Call& call, const std::vector<Stretch>& stretches, const TensorType& type) {
  Dims indices;
  Estimates weights;
  std::vector<std::size_t> taps;
  std::size_t terms = 1;
  for (const Stretch& s : stretches) terms *= taps.emplace_back(weigh_neighbours(call, s, indices, weights));
  const auto add_sums = [&](const Reals& x, const Reals& w, Reals& y) {
    Dims dims = call[0].dims();
    // With names, even axes that stay are weighed, so this is arithmetic and not a move.
    if (stretches.empty()) y = x;
    const Reals* given = &x;
    for (std::size_t pass = 0, first = 0; pass < stretches.size(); ++pass) {
      const Stretch& s = stretches[pass];
      dims[s.axis] = s.to;
      Reals made(product(dims, 0, dims.size()));
      each_run(dims, s.axis, [&](std::size_t outer, std::int64_t i, std::size_t length) {
        double* sums = &made[(outer * s.to + i) * length];
        for (std::size_t tap = first + i * taps[pass], end = tap + taps[pass]; tap < end; ++tap) {
          const double* run = &(*given)[(outer * s.from + indices[tap]) * length];
          for (std::size_t at = 0; at < length; ++at) sums[at] += w[tap] * run[at];
        }
      });
      first += s.to * taps[pass];
      given = &(y = std::move(made));
    }
  };
  if (is_float(type.dtype))
    return bounded_sums({type, terms, add_sums}, Estimates(call[0]), std::move(weights));
  Estimates levels(call[0]);
  for (double& level : levels.middles) level += type.quantization.value_or(Quantization{}).zero_point;
  return rounded_levels(
      bounded_sums({{DType::f32, type.dims}, terms, add_sums}, std::move(levels), std::move(weights)), type);
}

void fill_outside(const Call& call, const Stretch& s, Array& y) {
  Array fill = y.like({});
  const std::optional<Scalar> value = call.scalar("extrapolation_value");
  fill.fill(value ? to_bits(y.dtype(), *value) : zero_of(y.type()));
  std::vector<bool> is_outside;
  is_outside.reserve(s.places.size());
  for (const Rational& place : s.places)
    is_outside.push_back(place < Rational(0) || Rational(s.from - 1) < place);
  each_run(y.dims(), s.axis, [&](std::size_t outer, std::int64_t i, std::size_t length) {
    for (std::size_t at = 0; is_outside[i] && at < length; ++at)
      y.copy((outer * s.to + i) * length + at, fill, 0);
  });
}

Array resize(const Call& call) {
  std::vector<Stretch> stretches = read_stretches(call);
  TensorType type = call[0].type();
  for (const Stretch& s : stretches) type.dims[s.axis] = s.to;
  if (type.element_count() == 0) return Array(type);
  const std::string coordinates = call.attributes.value("coordinates", "half_pixel");
  for (Stretch& s : stretches) {
    for (std::int64_t i = 0; i < s.to; ++i) s.places.push_back(place_of(s, coordinates, i));
  }
  const bool interpolates = call.attributes.value("mode", "nearest") != "nearest";
  Array y = interpolates ? interpolated(call, stretches, type) : call[0];
  for (const Stretch& s : stretches) {
    if (!interpolates) y = nearest_along(y, s, call.attributes.value("nearest", "round_prefer_floor"));
    if (coordinates == "tf_crop_and_resize") fill_outside(call, s, y);
  }
  return y;
}

}  // namespace

OpTable resize_ops() {
  return {{"resize", resize}};
}

}  // namespace kiln::reference
