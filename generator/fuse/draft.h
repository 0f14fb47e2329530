#pragma once

#include <utility>
#include <vector>

#include "generator/flow/flow.h"

namespace kiln::fuse {

/// A region in the making. Its accesses name values in place of buffers.
struct Draft {
  ir::Region region;
  /// Which node computes which value, to count repeated work.
  std::vector<std::pair<flow::ValueId, ir::NodeId>> evaluations = {};
  /// The whole of one op that back ends know by heart, and nothing else.
  bool is_idiom = false;
};

/// Drops the nodes that no store or report needs.
void drop_unused_nodes(Draft& draft);
/// Keeps one of each set of equal nodes.
void share_equal_nodes(Draft& draft);

/// Whether the draft could be a plain region, and turns it into one.
bool can_be_plain(const Draft& draft);
void make_plain(ir::Region& region);
/// Whether it cannot be anything else.
bool must_be_plain(const Draft& draft);

}  // namespace kiln::fuse
