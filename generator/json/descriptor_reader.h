// From JSON values to typed ops and graphs. What the ops make of their tensors is checked later.
#pragma once

#include "generator/json/fields.h"
#include "generator/ops/graph_spec.h"

namespace kiln {

/// A descriptor less its inputs.
OpSpec read_op_spec(const Json& object);
GraphSpec read_graph_spec(const Json& object);

/// The keys of a tensor, and each key that some op takes beside its type and its lists of tensors.
const std::vector<std::string_view>& op_keys();
/// As Fields::require, while the op is not yet known: "dtype" is then no misspelling of "type".
void require_beside_op_keys(Fields& fields, std::string_view key);

}  // namespace kiln
