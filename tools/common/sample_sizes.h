// Sizes at which to run an op with named extents, where the user gives none.
#pragma once

#include <vector>

#include <kiln/descriptor.h>

namespace kiln::tools {

/// Completes `given` with a value for each name of `named`. A recorded manifest holds shapes that the
/// application ran, so the values come from the largest op of `manifest` that `named` serves. Without one,
/// they are moderate numbers that suit the op. Refuses if it finds none.
Sizes sample_sizes(const Descriptor& named, const std::vector<Descriptor>& manifest, const Sizes& given = {});

}  // namespace kiln::tools
