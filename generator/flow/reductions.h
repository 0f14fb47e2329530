// Reductions of any size, built from the flow's own.
#pragma once

#include <vector>

#include "generator/flow/builder.h"

namespace kiln::flow {

/// The elements along `axes`.
Extent reduced_count(const Dims& dims, const std::vector<int>& axes);

/// What to expect of named extents, when choosing whether to reduce parts first.
enum class Length : std::int64_t {
  row = 4096,     ///< Of a softmax or a norm.
  any = 1 << 20,  ///< If the results all go to one group; else as for a row.
};

/// A maximum, sum or product over rising `axes`, which the result keeps with an extent of 1. It also takes
/// axes with no elements or one. Where the results are too few to keep a device busy, it reduces parts first.
ValueId reduce_keeping(Builder& flow, std::string_view name, ir::Op op, ValueId value,
                       const std::vector<int>& axes, Length length);
/// The same over the taps of windows. Their axes are not neighbours in memory, so a part holds whole rows of
/// taps, which can be read where they lie.
ValueId reduce_taps(Builder& flow, std::string_view name, ir::Op op, ValueId value,
                    const std::vector<int>& axes);
/// The same for the place of the first maximum along one axis, which is not empty, as an i64.
ValueId arg_max_keeping(Builder& flow, ValueId value, int axis);

/// A value that sorts the other way round. Doing it twice gives the value back.
ValueId reverse_order(Builder& flow, ValueId value);

/// What a softmax needs of each row: its maximum, and the sum of its weights.
struct RowWeights {
  ValueId peak;
  ValueId total;
};

/// A weight is the exponential of an element less the peak. Nothing if the rows are many enough to keep a
/// device busy. Otherwise each part of a row gets a peak of its own, so that both results take one pass.
std::optional<RowWeights> weigh_in_parts(Builder& flow, ValueId value, int axis);

/// The sum over the count. A long sum's rounding keeps it from giving back a constant row's own value.
ValueId plain_mean(Builder& flow, ValueId value, const std::vector<int>& axes, Length length);

/// A mean of f32 is `base + rest`.
struct Mean {
  ValueId base;
  ValueId rest;
};

/// Its error is small beside the spread of a row, however far from 0 that lies, so it can be subtracted.
Mean mean_in_parts(Builder& flow, ValueId value, const std::vector<int>& axes, Length length);

}  // namespace kiln::flow
