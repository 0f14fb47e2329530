// The sliding windows of pools and convolutions.
#pragma once

#include "generator/ops/op_context.h"

namespace kiln {

/// A tensor's spatial axes follow its batch and its channels.
inline constexpr int first_spatial_axis = 2;

/// How windows lie along one spatial axis.
struct WindowAxis {
  Extent size;
  std::int64_t step = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t after = 0;
  /// Whether a last window may hang over the padding.
  bool rounds_up = false;

  Extent span() const { return (size - 1) * dilation + 1; }
  /// Where a view reads, if it counts windows along its `axis` and their elements along `window`.
  flow::Source source(int axis, int window) const;
};

using Windows = std::vector<WindowAxis>;

/// Refuses a first input with none, or more than three.
std::size_t count_spatial_axes(const OpContext& op);
/// Reads and records a list whose numbers are `least` by default.
std::vector<std::int64_t> for_each_spatial_axis(OpContext& op, std::string_view key, std::int64_t least);
/// Reads the attributes that `window_attributes` declares.
Windows read_windows(OpContext& op, const Extents& sizes, bool rounds_up = false);
/// How many windows fit along each spatial axis of the first input. `key` is blamed if none does.
Extents count_windows(OpContext& op, const Windows& windows, std::string_view key);

std::vector<Attribute> window_attributes();
OpSpec with_windows(OpSpec op, const auto& options) {
  op.unless_empty("steps", options.steps)
      .unless_empty("dilations", options.dilations)
      .unless_empty("before", options.before)
      .unless_empty("after", options.after);
  return op;
}

}  // namespace kiln
