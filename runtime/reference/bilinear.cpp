#include "runtime/reference/bilinear.h"

#include "generator/base/dtype.h"
#include "runtime/reference/ops.h"

namespace kiln::reference {
namespace {

/// Drops signs. An infinity or a NaN makes its sums so, and they need no tolerance.
void keep_finite_sizes(Reals& values) {
  for (double& value : values) value = std::isfinite(value) ? std::fabs(value) : 0;
}

void add_radii(Estimates& sizes) {
  for (std::size_t i = 0; i < sizes.radii.size(); ++i) sizes.middles[i] += sizes.radii[i];
}

void set_whole(Array& y, std::size_t i, double middle, double radius, Range bias) {
  const Range sum{static_cast<std::int64_t>(middle - radius) + bias.low,
                  static_cast<std::int64_t>(middle + radius) + bias.high};
  const bool wraps = sum.low < y.full_range().low || sum.high > y.full_range().high;
  wraps && !sum.is_point() ? y.set_anything(i) : y.set(i, sum);
}

}  // namespace

Estimates::Estimates(const Array& x) : middles(x.count()) {
  const bool is_real = is_float(x.dtype());
  const double zero = x.type().quantization.value_or(Quantization{}).zero_point;
  for (std::size_t i = 0; i < middles.size(); ++i) {
    const Interval value =
        is_real ? x.real(i)
                : Interval{static_cast<int>(x.whole(i).low) - zero, static_cast<int>(x.whole(i).high) - zero};
    middles[i] = value.middle();
    if (value.is_point()) continue;
    radii.resize(middles.size());
    radii[i] = value.is_finite() ? value.radius() : only_nan.low;
  }
}

void Estimates::subtract(const Array& zero_points, const Dims& dims, const Dims& own_dims) {
  Cursor cursor(zero_points.count() == 1 ? Dims{} : dims, own_dims);
  for (std::size_t i = 0; i < middles.size(); ++i) {
    const Range range = zero_points.whole(cursor.next());
    const Interval zero{static_cast<double>(static_cast<int>(range.low)),
                        static_cast<double>(static_cast<int>(range.high))};
    middles[i] -= zero.middle();
    if (zero.is_point()) continue;
    radii.resize(middles.size());
    radii[i] += zero.radius();
  }
}

Array bounded_sums(const Bilinear& op, Estimates left, Estimates right, const Array* bias) {
  Array y = Array::bounded(op.result);
  if (y.count() == 0) return y;
  const auto summed = [&] {
    Reals sums(y.count());
    op.add_sums(left.middles, right.middles, sums);
    return sums;
  };
  const bool is_real = is_float(y.dtype());
  const bool has_radii = !left.radii.empty() || !right.radii.empty();
  const Reals middles = summed();
  keep_finite_sizes(left.middles);
  keep_finite_sizes(right.middles);
  const Reals sizes = is_real || has_radii ? summed() : Reals{};
  // A product's radius is what its size grows by when both factors grow by theirs.
  add_radii(left);
  add_radii(right);
  const Reals greatest_sizes = has_radii ? summed() : Reals{};

  Dims along_channels(y.dims().size(), 1);
  if (bias != nullptr) along_channels[1] = y.dims()[1];
  Cursor channel(along_channels, y.dims());
  const std::size_t terms = op.terms + (bias != nullptr ? 1 : 0);
  for (std::size_t i = 0; i < middles.size(); ++i) {
    const double radius = has_radii ? std::max(greatest_sizes[i] - sizes[i], 0.0) : 0;
    if (!is_real) {
      set_whole(y, i, middles[i], radius, bias != nullptr ? bias->whole(channel.next()) : Range{});
      continue;
    }
    const Interval offset = bias != nullptr ? bias->real(channel.next()) : Interval{};
    const Interval sum = Interval{middles[i] - radius, middles[i] + radius} + offset;
    const double size = sizes[i] + radius + (offset.is_finite() ? offset.magnitude() : 0);
    // The sign of an infinite product may hang on a factor's error.
    const bool is_open = has_radii && !std::isfinite(middles[i] + radius);
    // Short runs of products are rounded to f16, whose subnormal values a device may flush.
    const double slack = op.has_half_arithmetic ? size * 0x1p-7 + static_cast<double>(terms) * 0x1p-14
                                                : static_cast<double>(terms) * smallest_normal;
    y.set(i, is_open ? anything : widened(rounded_sum(sum, size, terms), 0, slack));
  }
  return y;
}

}  // namespace kiln::reference
