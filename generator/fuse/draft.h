#pragma once

#include <utility>
#include <vector>

#include "generator/flow/flow.h"

namespace kiln::fuse {

/// About the most that one region takes. Devices limit a kernel's arguments, and compilers slow down.
/// With the tracer's limit on depth, these bound the work for each stored value, so planning is linear and
/// its recursion shallow.
inline constexpr int most_nodes = 384;
inline constexpr int most_buffers = 36;

/// A region in the making. Its accesses name values in place of buffers.
struct Draft {
  ir::Region region;
  /// Which node computes which value, to count repeated work.
  std::vector<std::pair<flow::ValueId, ir::NodeId>> evaluations = {};
};

// As in ir/edits.h, and they keep the evaluations true.
void drop_unused_nodes(Draft& draft);
void share_equal_nodes(Draft& draft);

}  // namespace kiln::fuse
