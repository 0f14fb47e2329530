// Where the elements of a resize's output lie in its input. Places are fractions of whole numbers, so that
// every device picks the same elements.
#pragma once

#include "generator/ops/op_context.h"

namespace kiln {

struct Ratio {
  Extent numerator;
  Extent denominator = 1;
};

/// Element i of the output lies at `(first + i * step) / denominator`.
struct Places {
  Extent first;
  Extent step;
  Extent denominator;
};

struct ResizedAxis {
  int axis;
  Extent from;
  Extent to;
  Ratio scale;
  Places places = {};
  /// Whether some places may lie outside the input, and get the extrapolation value.
  bool extrapolates = false;
  /// With named extents: 1 in the launches that leave the axis as it is, and else 0.
  Extent is_kept = 0;
};

/// Reads the attributes that give the geometry, and sets the output. Axes that do not change are left out.
std::vector<ResizedAxis> read_resized_axes(OpContext& op);

}  // namespace kiln
