// The two ways in which a resize makes its elements.
#pragma once

#include "generator/ops/resize_axes.h"

namespace kiln {

/// The kernel that weighs a place's neighbours.
struct Filter {
  bool is_cubic;
  float cubic_coefficient;
  /// Whether it widens along the axes that shrink.
  bool antialiases;
  /// Whether neighbours outside the input are left out, or are the elements at its edge.
  bool excludes_outside;
};

// Each gives a value with the output's dims.
flow::ValueId take_nearest(OpContext& op, const std::vector<ResizedAxis>& axes, Nearest rounding);
/// In f32.
flow::ValueId interpolate(OpContext& op, const std::vector<ResizedAxis>& axes, const Filter& filter);
/// `value`, with `fill` at the places that lie outside the input.
flow::ValueId extrapolate(flow::Builder& flow, flow::ValueId value, const std::vector<ResizedAxis>& axes,
                          std::uint64_t fill);

}  // namespace kiln
