#include "tools/onnx/windows.h"

#include <algorithm>

#include "generator/base/arithmetic.h"

namespace kiln::importer {
namespace {

constexpr std::int64_t largest_window_number = 1 << 30;

/// Along one axis.
struct Window {
  Extent span;  ///< From its first element to its last.
  std::int64_t stride;
  std::int64_t before;
  std::int64_t after;
  bool keeps_size;
};

std::vector<Window> read_windows(Translation& t, const Extents& kernel) {
  const std::size_t count = kernel.size();
  const Dims strides = t.attribute<Dims>("strides").value_or(Dims(count, 1));
  const Dims dilations = t.attribute<Dims>("dilations").value_or(Dims(count, 1));
  const Dims pads = t.attribute<Dims>("pads").value_or(Dims(2 * count, 0));
  const bool keeps_size =
      t.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}).starts_with("SAME");
  std::vector<Window> windows;
  windows.reserve(count);
  for (std::size_t i = 0; i < count; ++i)
    windows.push_back({(kernel[i] - 1) * dilations[i] + 1, strides[i], pads[i], pads[count + i], keeps_size});
  return windows;
}

Extent window_count(Translation& t, const Extent& extent, const Window& window, bool rounds_up) {
  const std::int64_t stride = window.stride;
  if (window.keeps_size) return ceil_div(extent, stride);
  const Extent room = extent + window.before + window.after - window.span;
  Extent count;
  if (room.is_fixed()) {
    count = (rounds_up ? ceil_div(room.number(), stride) : room.number() / stride) + 1;
  } else {
    t.assume_at_most(rounds_up ? 1 - stride : 0, room);
    count = floor_div(excess(room + (rounds_up ? 2 * stride - 1 : stride)), stride);
  }
  // No window starts in the padding at the end.
  return rounds_up ? smaller(count, ceil_div(extent + window.before, stride)) : count;
}

Extents spread_dims(Translation& t, Extents dims, const std::vector<Window>& windows) {
  const auto given = t.attribute<Dims>("output_shape");
  const Dims extra = t.attribute<Dims>("output_padding").value_or(Dims(windows.size(), 0));
  if (given.value_or(extra).size() != windows.size() || extra.size() != windows.size())
    refuse("its output_shape or output_padding does not suit an input of rank {}", dims.size());
  for (std::size_t i = 0; i < windows.size(); ++i) {
    const Window& window = windows[i];
    Extent spread = dims[i + 2] * window.stride;
    if (!window.keeps_size) spread += window.span + extra[i] - window.stride - window.before - window.after;
    if (given) spread = (*given)[i];
    t.assume_at_most(0, spread);
    dims[i + 2] = excess(spread);
  }
  return dims;
}

}  // namespace

void check_window(Translation& t) {
  const std::size_t rank = t.dims(t.input(0)).size();
  if (rank < 3) refuse("its input needs a rank of 3 or more, not {}", rank);
  for (const std::string_view name : {"kernel_shape", "strides", "dilations", "pads"}) {
    const auto numbers = t.attribute<Dims>(name);
    if (!numbers) continue;
    const bool is_pads = name == "pads";
    const auto fits = [&](std::int64_t n) { return n >= (is_pads ? 0 : 1) && n <= largest_window_number; };
    if (numbers->size() != (rank - 2) * (is_pads ? 2 : 1) || !std::ranges::all_of(*numbers, fits))
      refuse("{}=[{}] does not suit an input of rank {}", name, fmt::join(*numbers, ", "), rank);
  }
}

Extents pooled_dims(Translation& t) {
  check_window(t);
  Extents dims = t.dims(t.input(0));
  const auto kernel = t.attribute<Dims>("kernel_shape");
  if (!kernel) refuse("the attribute \"kernel_shape\" is missing");
  const std::vector<Window> windows = read_windows(t, extents_of(*kernel));
  for (std::size_t i = 0; i < windows.size(); ++i)
    dims[i + 2] = window_count(t, dims[i + 2], windows[i], t.integer("ceil_mode", 0) != 0);
  return dims;
}

Extents convolved_dims(Translation& t, const Extents& weights) {
  Extents dims = t.dims(t.input(0));
  const std::vector<Window> windows = read_windows(t, {weights.begin() + 2, weights.end()});
  if (t.node().op == "ConvTranspose") {
    dims[1] = weights[1] * t.integer("group", 1);
    return spread_dims(t, dims, windows);
  }
  dims[1] = weights[0];
  for (std::size_t i = 0; i < windows.size(); ++i)
    dims[i + 2] = window_count(t, dims[i + 2], windows[i], false);
  return dims;
}

}  // namespace kiln::importer
