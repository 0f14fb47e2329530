#pragma once

#include <kiln/model.h>

namespace kiln::tools {

/// Seeded inputs that most models take: floats near 1 in magnitude, masks of ones, and other integers of 0
/// or 1, which any table of two rows holds. Refuses an extent that is open, and names the `--dim` to give.
std::map<std::string, Array> sample_inputs(const std::vector<ModelTensor>& inputs);

std::map<std::string, Tensor> uploaded(Runtime& runtime, const std::map<std::string, Array>& arrays);

}  // namespace kiln::tools
