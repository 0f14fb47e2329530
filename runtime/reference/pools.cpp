// Pools, which visit each window's elements one by one.
#include "generator/base/dtype.h"
#include "runtime/reference/windows.h"

namespace kiln::reference {
namespace {

/// The elements under one window, and how many places it has if those in the padding count too.
struct Taps {
  std::vector<std::size_t> elements;
  std::size_t with_padding = 0;
};

/// Calls `take(y, i, taps)` for each element of the result.
template <typename Take>
Array each_window(const Call& call, Take take) {
  const Array& x = call[0];
  Windows windows(call, call.list("window"));
  windows.slide_over(spatial_dims(x), call.attributes.value("ceil_mode", false));
  Array y = Array::bounded({x.dtype(),
                            with_batch_and_channels(x.dims()[0], x.dims()[1], windows.counts),
                            {},
                            x.type().quantization});
  const std::size_t planes = product(x.dims(), 0, 2);
  const std::size_t pixels = windows.pixels();
  const std::size_t count = planes == 0 ? 0 : windows.count();
  const std::size_t most = std::max<std::size_t>((1U << 14U) / windows.taps(), 1);
  Taps taps;
  for (std::size_t first = 0; first < count; first += most) {
    const std::size_t run = std::min(most, count - first);
    const std::vector<std::int64_t> table = windows.pixels_under(first, run);
    for (std::size_t plane = 0; plane < planes; ++plane) {
      for (std::size_t i = 0; i < run; ++i) {
        taps.elements.clear();
        taps.with_padding = 0;
        for (std::size_t at = i; at < table.size(); at += run) {
          if (table[at] >= 0) taps.elements.push_back(plane * pixels + table[at]);
          taps.with_padding += table[at] == Windows::past_padding ? 0 : 1;
        }
        take(y, plane * count + first + i, taps);
      }
    }
  }
  return y;
}

Array max_pool(const Call& call) {
  const Array& x = call[0];
  return each_window(call, [&](Array& y, std::size_t i, const Taps& taps) {
    if (is_float(x.dtype())) {
      Interval best{-unbounded, -unbounded};
      for (const std::size_t at : taps.elements) best = greatest(best, x.real(at));
      return y.set(i, best);
    }
    Range best{y.full_range().low, y.full_range().low};
    for (const std::size_t at : taps.elements)
      best = {std::max(best.low, x.whole(at).low), std::max(best.high, x.whole(at).high)};
    y.set(i, best);
  });
}

Range mean_level(const Array& x, const Taps& taps, double count) {
  const int zero = x.type().quantization.value_or(Quantization{}).zero_point;
  Interval sum;
  for (const std::size_t at : taps.elements)
    sum = sum +
          Interval{static_cast<double>(x.whole(at).low - zero), static_cast<double>(x.whole(at).high - zero)};
  // Only in so large a window can a quotient in f32 be rounded to a tie.
  const Interval mean = widened(sum / Interval{count, count}, count < 0x1p15 ? 0 : 3);
  return truncated(through(mean, [zero](double steps) { return std::nearbyint(steps) + zero; }),
                   x.full_range());
}

Array average_pool(const Call& call) {
  const bool counts_padding = call.attributes.value("count_padding", false);
  return each_window(call, [&](Array& y, std::size_t i, const Taps& taps) {
    const auto count = static_cast<double>(counts_padding ? taps.with_padding : taps.elements.size());
    if (!is_float(y.dtype())) return y.set(i, mean_level(call[0], taps, count));
    const Interval sum =
        sum_of(taps.elements.size(), [&](std::size_t tap) { return call[0].real(taps.elements[tap]); });
    y.set(i, widened(sum / Interval{count, count}, 3, smallest_normal));
  });
}

}  // namespace

OpTable pool_ops() {
  return {{"max_pool", max_pool}, {"average_pool", average_pool}};
}

}  // namespace kiln::reference
