// Folds arithmetic on shapes into formulas of the named dims. That takes moves, integer arithmetic,
// comparisons, `where` and whole reductions, in short tensors of i64, i32 or bool. What goes through a float,
// a narrower integer or `pow` has no formulas, so a node that takes it as a shape needs the dims' numbers.
#pragma once

#include "runtime/model/onnx/network.h"

namespace kiln::importer {

/// If the step reads only formulas and constants, and formulas can say exactly what it gives, its outputs get
/// those. Where no name is left in them, they become knowable.
void fold_formulas(Network& network, const Step& step);

/// From 0 up to a divisor of 1 or more, whatever the sign of `value`.
Extent modulo(const Extent& value, std::int64_t divisor);

/// Gives an integer or bool value these elements.
void set_formulas(Value& value, Extents formulas);

}  // namespace kiln::importer
