// Convolutions and pools.
#include <algorithm>

#include "generator/base/dtype.h"
#include "runtime/model/onnx/ops/expression.h"
#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

constexpr std::size_t first_spatial = 2;

/// A node's windows, with an entry for each spatial axis.
struct WindowSettings {
  std::int64_t span(std::size_t i) const { return (sizes[i] - 1) * dilations[i] + 1; }

  /// Shares a padding out between the two ends.
  void pad_by(std::size_t i, std::int64_t total, bool is_upper) {
    const std::int64_t half = total >> 1;
    before[i] = is_upper ? half : total - half;
    after[i] = total - before[i];
  }

  OpSpec as_op(const char* type) const {
    OpSpec op(type);
    return op.with("steps", steps).with("dilations", dilations).with("before", before).with("after", after);
  }

  Dims sizes;
  Dims steps;
  Dims dilations;
  Dims before;
  Dims after;
  std::string auto_pad;
};

Dims window_list(Translation& t, std::string_view name, std::size_t count, std::int64_t least) {
  constexpr std::int64_t most = 1 << 30;
  Dims numbers = t.attribute<Dims>(name).value_or(Dims(count, least));
  if (numbers.size() != count ||
      std::ranges::any_of(numbers, [&](std::int64_t number) { return number < least || number > most; }))
    refuse("{}=[{}] needs {} numbers of {} or more", name, fmt::join(numbers, ", "), count, least);
  return numbers;
}

std::size_t spatial_rank(Translation& t, ValueId x) {
  const std::size_t rank = t.dims(x).size();
  if (rank <= first_spatial) refuse("its input needs a rank of 3 or more, not {}", rank);
  if (rank > first_spatial + 3) leave_out("more than 3 spatial axes are not supported");
  return rank - first_spatial;
}

WindowSettings read_settings(Translation& t, Dims sizes) {
  const auto count = std::ssize(sizes);
  const Dims pads = window_list(t, "pads", 2 * count, 0);
  return {std::move(sizes),
          window_list(t, "strides", count, 1),
          window_list(t, "dilations", count, 1),
          {pads.begin(), pads.begin() + count},
          {pads.begin() + count, pads.end()},
          t.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""})};
}

/// With the padding that `auto_pad` asks for around `x`.
WindowSettings padded_windows(Translation& t, ValueId x, Dims sizes) {
  WindowSettings windows = read_settings(t, std::move(sizes));
  for (std::size_t i = 0; windows.auto_pad.starts_with("SAME") && i < windows.sizes.size(); ++i) {
    const std::int64_t step = windows.steps[i];
    const Extent& length = t.dims(x)[first_spatial + i];
    const std::int64_t rest =
        length.is_multiple_of(step) ? 0 : t.number(length, "with auto_pad and a stride, the extent") % step;
    windows.pad_by(i, std::max<std::int64_t>(windows.span(i) - (rest == 0 ? step : rest), 0),
                   windows.auto_pad == "SAME_UPPER");
  }
  return windows;
}

Dims kernel_of(Translation& t, ValueId x, ValueId weights) {
  const std::size_t count = spatial_rank(t, x);
  const Extents& dims = t.dims(weights);
  if (dims.size() != first_spatial + count) refuse("its inputs differ in rank");
  Dims sizes;
  for (std::size_t i = 0; i < count; ++i)
    sizes.push_back(t.number(dims[first_spatial + i], "a window's extent"));
  if (t.attribute<Dims>("kernel_shape").value_or(sizes) != sizes)
    refuse("kernel_shape is not that of its weights, [{}]", fmt::join(sizes, ", "));
  return sizes;
}

Values float_operands(Translation& t) {
  if (!is_float(t.dtype(t.input(0)))) leave_out("{} is not supported", name_of(t.dtype(t.input(0))));
  Values operands{t.input(0), t.input(1)};
  if (t.has_input(2)) operands.push_back(t.input(2));
  return operands;
}

/// Where a padding comes out negative, the output gains elements that no window reaches.
Values translate_conv_transpose(Translation& t) {
  const Values operands = float_operands(t);
  WindowSettings windows = read_settings(t, kernel_of(t, operands[0], operands[1]));
  const std::size_t count = windows.sizes.size();
  Dims extra = window_list(t, "output_padding", count, 0);
  Dims wanted = t.attribute<Dims>("output_shape").value_or(Dims{});
  if (wanted.size() == first_spatial + count) wanted.erase(wanted.begin(), wanted.begin() + first_spatial);
  if (!wanted.empty() && wanted.size() != count) refuse("output_shape needs {} extents", count);
  for (std::size_t i = 0; i < count && (!wanted.empty() || windows.auto_pad.starts_with("SAME")); ++i) {
    const Extent spread = t.dims(operands[0])[first_spatial + i] * windows.steps[i];
    const Extent total =
        spread - windows.steps[i] + extra[i] + windows.span(i) - (wanted.empty() ? spread : wanted[i]);
    const std::int64_t padding = t.number(total, "with output_shape, the extent");
    windows.pad_by(i, std::max<std::int64_t>(padding, 0), windows.auto_pad == "SAME_UPPER");
    extra[i] -= std::min<std::int64_t>(padding, 0);
  }
  OpSpec op = windows.as_op("conv_transpose");
  return {t.apply(op.with("groups", t.integer("group", 1)).with("output_padding", extra), operands)};
}

/// The flat index of the first element in each window that equals its maximum. A NaN counts as equal.
Expression places_of_maxima(Translation& t, Expression x, Expression maxima) {
  constexpr std::int64_t most_taps = 1024;
  const std::size_t count = spatial_rank(t, x.id);
  const WindowSettings windows = padded_windows(t, x.id, window_list(t, "kernel_shape", count, 1));
  const Extents& dims = x.dims();
  const Extents plane(dims.begin() + first_spatial, dims.end());
  std::int64_t taps = 1;
  for (const std::int64_t size : windows.sizes) taps = std::min(taps * size, most_taps + 1);
  if (taps > most_taps) leave_out("the indices of a window of over {} elements are not supported", most_taps);
  const bool is_column_major = t.integer("storage_order", 0) != 0;
  const Expression first =
      count_to(t, dims[0] * dims[1]).reshape({dims[0], dims[1]}) * amount(t, product_of(plane));
  Expression result = amount(t, 0);
  for (std::int64_t tap = taps - 1; tap >= 0; --tap) {
    Expression seen = x;
    Expression place = amount(t, 0);
    Expression is_inside = x.with(t.filled(DType::boolean, {}, 1.0));
    std::int64_t rest = tap;
    for (auto i = static_cast<std::ptrdiff_t>(count) - 1; i >= 0; rest /= windows.sizes[i--]) {
      const auto axis = static_cast<std::int64_t>(first_spatial) + i;
      const Extent outputs = maxima.dims()[axis];
      const Expression along = count_to(t, outputs, count - 1 - i) * amount(t, windows.steps[i]) +
                               amount(t, rest % windows.sizes[i] * windows.dilations[i]) -
                               amount(t, windows.before[i]);
      const Expression is_before = along < amount(t, 0);
      is_inside = is_inside & !is_before & (along < amount(t, plane[i]));
      const Extents faster = is_column_major ? Extents(plane.begin(), plane.begin() + i)
                                             : Extents(plane.begin() + i + 1, plane.end());
      place = place + along * amount(t, product_of(faster));
      seen = seen.through(OpSpec("gather").with("axis", axis).with("out_of_range", std::string("clamp")),
                          along.reshape({outputs}));
    }
    const Expression is_nan = !seen.through("equal", seen);
    result = (is_inside & seen.through("equal", maxima).through("or", is_nan)).choose(place, result);
  }
  Extents by_plane(dims.size(), 1);
  std::copy_n(dims.begin(), first_spatial, by_plane.begin());
  return first.reshape(by_plane) + result;
}

Values translate_max_pool(Translation& t) {
  // It orders only the indices.
  t.skip("storage_order");
  const Expression x = input_of(t, 0);
  const Expression maxima = x.through(pool_op(t, "max_pool", x.id));
  if (!t.wants_output(1)) return {maxima.id};
  return {maxima.id, places_of_maxima(t, x, maxima).id};
}

}  // namespace

ValueId convolve(Translation& t, const char* type, const Values& operands) {
  OpSpec op = padded_windows(t, operands[0], kernel_of(t, operands[0], operands[1])).as_op(type);
  return t.apply(op.with("groups", t.integer("group", 1)), operands);
}

OpSpec pool_op(Translation& t, const char* type, ValueId x) {
  const std::size_t count = spatial_rank(t, x);
  if (!t.attribute<Dims>("kernel_shape")) refuse("the attribute \"kernel_shape\" is missing");
  const WindowSettings windows = padded_windows(t, x, window_list(t, "kernel_shape", count, 1));
  for (std::size_t i = 0; i < count; ++i) {
    if (std::max(windows.before[i], windows.after[i]) >= windows.span(i))
      leave_out("a padding that holds a whole window is not supported");
  }
  const bool rounds_up = t.integer("ceil_mode", 0) != 0 && is_one_of(windows.auto_pad, {"NOTSET", ""});
  return windows.as_op(type).with("window", windows.sizes).with("ceil_mode", rounds_up);
}

ValueId average_pool(Translation& t, ValueId x) {
  return t.apply(pool_op(t, "average_pool", x).with("count_padding", t.integer("count_include_pad", 0) != 0),
                 {x});
}

std::vector<OnnxOp> window_ops() {
  return {{"AveragePool", 1, 1, [](Translation& t) -> Values { return {average_pool(t, t.input(0))}; }},
          {"Conv", 1, 3, [](Translation& t) -> Values { return {convolve(t, "conv", float_operands(t))}; }},
          {"ConvTranspose", 1, 3, translate_conv_transpose},
          {"MaxPool", 1, 1, translate_max_pool}};
}

}  // namespace kiln::importer
