#pragma once

#include <kiln/model.h>

#include "runtime/model/form.h"

namespace kiln::tools {

/// Seeded inputs that most models take: floats near 1 in magnitude, masks of ones, and other integers of 0
/// or 1, which any table of two rows holds. Refuses an extent that is open, and names the `--dim` to give.
std::map<std::string, Array> sample_inputs(const std::vector<ModelTensor>& inputs);
/// The same for a segment, in order and without its weights. `sized` is its descriptor with numbers.
std::vector<Array> sample_inputs(const model::Form& form, const model::Segment& segment,
                                 const Descriptor& sized);

Tensor device_copy(Runtime& runtime, const Array& array);

}  // namespace kiln::tools
