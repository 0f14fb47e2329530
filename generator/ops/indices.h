// What the ops that take index tensors share.
#pragma once

#include "generator/flow/builder.h"

namespace kiln {

void check_index_type(const ValueType& indices);

struct Index {
  flow::ValueId given;    ///< As stored, widened to 32 or 64 bits.
  flow::ValueId wrapped;  ///< Of the same type.
  flow::ValueId place;    ///< `wrapped` as an unsigned number, so that negative ones are too large.
  flow::ValueId bound;    ///< Of the same type as `place`.
  flow::ValueId in_range;
};

/// Reads indices into [0, bound). With `wrap`, a negative one counts from the end.
Index resolve_index(flow::Builder& flow, flow::ValueId indices, const Extent& bound, bool wrap);
/// A place that is in range, if there is one.
flow::ValueId nearest_valid(flow::Builder& flow, const Index& index, const Extent& bound, OutOfRange policy);

}  // namespace kiln
