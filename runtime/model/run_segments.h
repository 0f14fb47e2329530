#pragma once

#include "runtime/model/form.h"

namespace kiln::model {

/// Runs the segment of a number on its inputs but the weights. Nothing if it does not take them.
using SegmentRunner = std::function<std::optional<std::vector<Tensor>>(std::size_t, std::vector<Tensor>)>;

/// Runs a form's segments in turn, and reads the sizes between them. Nothing if one comes out as a name
/// cannot, such as a -1, or a 1 that is to broadcast.
std::optional<std::vector<Tensor>> run_segments(Runtime& runtime, const Form& form,
                                                const std::vector<Tensor>& inputs, const SegmentRunner& run);

}  // namespace kiln::model
