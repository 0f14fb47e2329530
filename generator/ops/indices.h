// What the ops that take index tensors share.
#pragma once

#include "generator/ir/builder.h"

namespace kiln {

void check_index_type(const TensorType& indices);

struct LoadedIndex {
  ir::NodeId given;    ///< As stored, widened to 32 or 64 bits.
  ir::NodeId wrapped;  ///< Of the same type.
  ir::NodeId place;    ///< `wrapped` as an unsigned number, so that negative ones are too large.
  ir::NodeId bound;    ///< Of the same type as `place`.
  ir::NodeId in_range;
};

/// Loads an index into [0, bound). With `wrap`, a negative one counts from the end.
LoadedIndex load_index(ir::Builder& body, DType dtype, ir::Access access, std::int64_t bound, bool wrap);

}  // namespace kiln
