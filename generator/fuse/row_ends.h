#pragma once

#include <vector>

#include "generator/flow/flow.h"

namespace kiln::fuse {

/// For each reduction that starts a run of several over the same rows, as in a softmax or a layer norm, the
/// value in which that run ends; else `none`. If the reduction cannot be fused into a consumer, storing that
/// value takes one pass, where storing each reduction takes one for each. An end has itself.
std::vector<flow::ValueId> find_row_ends(const flow::Flow& flow,
                                         const std::vector<std::vector<flow::ValueId>>& consumers);

/// The value's row end, or the result of the mean whose sum it is; else `none`.
flow::ValueId end_to_store(const flow::Flow& flow, const std::vector<flow::ValueId>& row_ends,
                           flow::ValueId id);

}  // namespace kiln::fuse
