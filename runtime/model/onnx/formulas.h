// Folds arithmetic on shapes into formulas of the named dims.
#pragma once

#include "runtime/model/onnx/network.h"

namespace kiln::importer {

/// If the step, an op of this type, reads only formulas and constants, and formulas can say exactly what it
/// gives, its outputs get those. Where no name is left in them, they become knowable.
void fold_formulas(Network& network, const Step& step);

/// From 0 up to a divisor of 1 or more, whatever the sign of `value`.
Extent modulo(const Extent& value, std::int64_t divisor);

/// Gives an integer or bool value these elements.
void set_formulas(Value& value, Extents formulas);

}  // namespace kiln::importer
