#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <kiln/descriptor.h>

namespace kiln::tools {

/// Compares a value of a whole model from two back ends. Their sums run in other orders, and a layer passes
/// on what the last one got wrong, so this takes the norm of the difference over the norm. Nothing if that is
/// at most `tolerance`, and else a sentence that gives it.
std::optional<std::string> deviation_of(DType dtype, std::string_view actual, std::string_view expected,
                                        double tolerance);

/// What a right device stays within, for a model with these descriptors. Rounding to 8 or 16 bits
/// turns a last bit into a whole step, so two right runs may differ about as much as quantizing changed them.
double model_tolerance(const std::vector<Descriptor>& descriptors);

}  // namespace kiln::tools
