// Operands of products that come of other nodes, which should fuse into the product's loads.
#pragma once

#include "tests/support/graph_draft.h"

namespace kiln::test {

/// A value of this type, at the end of a chain of up to `nodes` views, gathers and conversions.
GraphDraft::Operand random_factor(GraphDraft& g, const TensorType& type, std::int64_t nodes);

}  // namespace kiln::test
