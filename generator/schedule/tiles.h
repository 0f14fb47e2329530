// How a family can pass through local memory. Rules and emitters share it.
#pragma once

#include <optional>
#include <vector>

#include "generator/ir/rewrites.h"
#include "generator/schedule/schedule.h"

namespace kiln {

/// A buffer whose rows follow one another with no gap, so that a tile of them is one run of memory.
struct TileBlock {
  ir::NodeId node;  ///< The first of its accesses.
  std::int64_t offset;
  std::int64_t row_length;
};

/// The block of the buffer that `first` reaches, with all the accesses to it, if they make one.
std::optional<TileBlock> block_of(const ir::Family& family, ir::NodeId first, int row_loop);

/// A tile is a run of one loop's steps, its rows. The loops inside that one are its columns, and have no
/// names.
struct TileShape {
  int row_loop = 0;
  std::int64_t columns = 0;  ///< The parallel steps of a row, over all pieces.
  std::vector<TileBlock> blocks;
  /// Whether the rest of the traffic is dense from one row to the next, so that vectors run across rows.
  bool transposes = false;
};

std::optional<TileShape> tile_shape(const ir::Family& family);
inline std::int64_t tile_rows(const Schedule& schedule) {
  return schedule.lanes * schedule.items * schedule.vector;
}
/// The blocks that a schedule's `stage` takes through local memory.
std::vector<TileBlock> staged_blocks(const ir::Family& family, const TileShape& shape, std::int64_t stage);
std::int64_t row_bytes(const ir::Family& family, const std::vector<TileBlock>& blocks);
/// Whether the access is in one of the blocks.
bool is_in_block(const ir::Family& family, const TileShape& shape, ir::NodeId id);
/// The family as a fill and marks, if it is one and its output is staged.
std::optional<ir::FillAndMarks> staged_fill_and_marks(const ir::Family& family, const TileShape& shape,
                                                      std::int64_t stage);

}  // namespace kiln
