#include "generator/ops/windows.h"

#include "generator/base/arithmetic.h"

namespace kiln {

flow::Source WindowAxis::source(int axis, int window) const {
  return {axis, -before, step, flow::none, window, dilation, before > 0 || after > 0 || rounds_up};
}

std::size_t count_spatial_axes(const OpContext& op) {
  const ValueType& data = op.inputs()[0];
  if (data.dims.size() < 3 || data.dims.size() > 5)
    refuse("x must have a batch, channels and 1 to 3 spatial axes, but it is {}", to_string(data));
  return data.dims.size() - first_spatial_axis;
}

std::vector<std::int64_t> for_each_spatial_axis(OpContext& op, std::string_view key, std::int64_t least) {
  constexpr std::int64_t most = 1 << 30;
  const std::size_t count = count_spatial_axes(op);
  std::vector<std::int64_t> numbers = op.integers(key, std::vector(count, least));
  if (numbers.size() != count)
    refuse_key(key, "{} has {} entries, but {} has {} spatial axes", key, numbers.size(),
               to_string(op.inputs()[0]), count);
  for (const std::int64_t number : numbers) {
    if (number < least || number > most)
      refuse_key(key, "{} must hold numbers from {} to {}, not {}", key, least, most, number);
  }
  op.record(key, extents_of(numbers));
  return numbers;
}

Windows read_windows(OpContext& op, const Extents& sizes, bool rounds_up) {
  const std::vector<std::int64_t> steps = for_each_spatial_axis(op, "steps", 1);
  const std::vector<std::int64_t> dilations = for_each_spatial_axis(op, "dilations", 1);
  const std::vector<std::int64_t> before = for_each_spatial_axis(op, "before", 0);
  const std::vector<std::int64_t> after = for_each_spatial_axis(op, "after", 0);
  Windows windows;
  for (std::size_t i = 0; i < sizes.size(); ++i)
    windows.push_back({sizes[i], steps[i], dilations[i], before[i], after[i], rounds_up});
  return windows;
}

Extents count_windows(OpContext& op, const Windows& windows, std::string_view key) {
  const ValueType& data = op.inputs()[0];
  Extents counts;
  for (const WindowAxis& window : windows) {
    const int axis = first_spatial_axis + count_of(counts);
    const std::int64_t overhang = window.rounds_up ? window.step - 1 : 0;
    const Extent room = data.dims[axis] + window.before + window.after + overhang - window.span();
    op.as_extent(key, room,
                 fmt::format("a window that spans {} does not fit axis {} of x, {}, with its padding",
                             window.span(), axis, to_string(data)));
    // In this form, windows that keep a named length give that very name.
    const Extent count = floor_div(excess(room + window.step), window.step);
    // No window that rounding adds may start in the padding at the end.
    counts.push_back(window.rounds_up ? smaller(count, ceil_div(data.dims[axis] + window.before, window.step))
                                      : count);
  }
  return counts;
}

std::vector<Attribute> window_attributes() {
  return {attribute::integers("steps", "How far apart the windows start. By default 1."),
          attribute::integers("dilations", "How far apart a window's elements lie. By default 1."),
          attribute::integers("before", "The padding at the start of each spatial axis. By default none."),
          attribute::integers("after", "The padding at the end of each spatial axis. By default none.")};
}

}  // namespace kiln
