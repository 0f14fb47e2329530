// Reductions of any size, built from the flow's own.
#pragma once

#include <vector>

#include "generator/flow/builder.h"

namespace kiln::flow {

/// The elements along `axes`.
std::int64_t reduced_count(const Dims& dims, const std::vector<int>& axes);

/// A maximum, sum or product over rising `axes`, which the result keeps with an extent of 1. It also takes
/// axes with no elements or one. Where the results are too few to keep a device busy, it reduces parts first.
ValueId reduce_keeping(Builder& flow, std::string_view name, ir::Op op, ValueId value,
                       const std::vector<int>& axes);
/// The same for the place of the first maximum along one axis, which is not empty, as an i64.
ValueId arg_max_keeping(Builder& flow, ValueId value, int axis);

/// A value that sorts the other way round. Doing it twice gives the value back.
ValueId reverse_order(Builder& flow, ValueId value);

}  // namespace kiln::flow
