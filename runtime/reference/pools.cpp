// Pools, which visit each window's elements one by one.
#include "generator/base/dtype.h"
#include "runtime/reference/ops.h"

namespace kiln::reference {
namespace {

/// The elements under one window, and how many more of its places lie in the padding.
struct Taps {
  std::vector<std::size_t> elements{0};
  std::size_t with_padding = 1;
};

/// Calls `take(y, i, taps)` for each element of the result.
template <typename Take>
Array each_window(const Call& call, Take take) {
  const Dims& given = call[0].dims();
  const auto list = [&](const char* key, std::int64_t fallback) {
    Dims numbers = call.list(key, Dims(given.size() - 2, fallback));
    numbers.insert(numbers.begin(), 2, fallback);
    return numbers;
  };
  const Dims window = list("window", 1);
  const Dims steps = list("steps", 1);
  const Dims dilations = list("dilations", 1);
  const Dims before = list("before", 0);
  const Dims after = list("after", 0);

  Dims dims = given;
  const bool rounds_up = call.attributes.value("ceil_mode", false);
  for (std::size_t axis = 2; axis < dims.size(); ++axis) {
    const std::int64_t room =
        given[axis] + before[axis] + after[axis] - (window[axis] - 1) * dilations[axis] - 1;
    dims[axis] = (room + (rounds_up ? steps[axis] - 1 : 0)) / steps[axis] + 1;
    while (rounds_up && dims[axis] > 0 && (dims[axis] - 1) * steps[axis] >= given[axis] + before[axis])
      --dims[axis];
  }

  Array y = Array::bounded({call[0].dtype(), dims, {}, call[0].type().quantization});
  for (std::size_t i = 0; i < y.count(); ++i) {
    Taps taps;
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      const auto index = static_cast<std::int64_t>(i / product(dims, axis + 1, dims.size()) % dims[axis]);
      std::vector<std::size_t> elements;
      std::size_t with_padding = 0;
      for (std::int64_t tap = 0; tap < window[axis]; ++tap) {
        const std::int64_t place = index * steps[axis] - before[axis] + tap * dilations[axis];
        with_padding += place < given[axis] + after[axis] ? 1 : 0;
        if (place < 0 || place >= given[axis]) continue;
        for (const std::size_t outer : taps.elements) elements.push_back(outer * given[axis] + place);
      }
      taps = {std::move(elements), taps.with_padding * with_padding};
    }
    take(y, i, taps);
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

Array average_pool(const Call& call) {
  const bool counts_padding = call.attributes.value("count_padding", false);
  return each_window(call, [&](Array& y, std::size_t i, const Taps& taps) {
    const Interval sum =
        sum_of(taps.elements.size(), [&](std::size_t tap) { return call[0].real(taps.elements[tap]); });
    const auto count = static_cast<double>(counts_padding ? taps.with_padding : taps.elements.size());
    y.set(i, widened(sum / Interval{count, count}, 3, smallest_normal));
  });
}

}  // namespace

OpTable window_ops() {
  return {{"max_pool", max_pool}, {"average_pool", average_pool}};
}

}  // namespace kiln::reference
