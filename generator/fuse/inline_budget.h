#pragma once

#include <optional>
#include <vector>

#include "generator/flow/flow.h"

namespace kiln::fuse {

/// The room that a computation takes in a region.
struct InlineBudget {
  int buffers = 0;
  int nodes = 0;
};

inline constexpr InlineBudget largest_inline_budget{4, 64};

/// For each value that is a short computation on few inputs, the most room that it takes.
/// A trace keeps that room free for it, so that it never has to be stored for lack of room.
std::vector<std::optional<InlineBudget>> find_inline_budgets(const flow::Flow& flow);

}  // namespace kiln::fuse
