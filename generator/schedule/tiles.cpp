#include "generator/schedule/tiles.h"

#include <limits>
#include <set>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "generator/schedule/geometry.h"

namespace kiln {

std::optional<TileBlock> block_of(const ir::Family& family, ir::NodeId first, int row_loop) {
  const ir::Node& model = family.body()[first];
  if (!model.access.strides[row_loop].is_fixed()) return std::nullopt;
  const std::int64_t stride = model.access.strides[row_loop].number();
  std::int64_t lowest = std::numeric_limits<std::int64_t>::max();
  std::int64_t highest = 0;
  std::int64_t visits = 0;
  for (const ir::Region& piece : family.pieces) {
    for (const ir::NodeId id : ir::memory_nodes(piece)) {
      const ir::Access& access = piece.body[id].access;
      if (access.buffer != model.access.buffer) continue;
      const ir::AddressRange range = ir::address_range(piece, id, row_loop + 1);
      if (!ir::has_common_buffer(family, id) || ir::guard_of(piece.body[id]) || !range.lowest.is_fixed() ||
          !range.highest.is_fixed() ||
          !std::equal(access.strides.begin(), access.strides.begin() + row_loop + 1,
                      model.access.strides.begin()))
        return std::nullopt;
      lowest = std::min(lowest, range.lowest.number());
      highest = std::max(highest, range.highest.number());
      std::int64_t steps = 1;
      for (int loop = row_loop + 1; loop < count_of(piece.loops); ++loop) {
        if (model.op == ir::Op::load || access.strides[loop] != 0) steps *= piece.loops[loop].extent.number();
      }
      visits += steps;
    }
  }
  // A stored row must be whole. Copying a loaded one is a waste if most of its sectors would never be read.
  const bool pays =
      model.op == ir::Op::store ? visits == stride : visits >= stride * bytes_of(model.type) / sector_bytes;
  if (stride < 1 || highest + 1 - lowest != stride || !pays) return std::nullopt;
  return TileBlock{first, lowest, stride};
}

namespace {

std::optional<TileShape> shape_along(const ir::Family& family, int row_loop) {
  const ir::Region& first = family.pieces.front();
  if (!ir::trip_count(family, row_loop + 1, count_of(first.loops)).is_fixed()) return std::nullopt;
  TileShape shape{
      row_loop, ir::trip_count(family, row_loop + 1, ir::parallel_loop_count(first)).number(), {}};
  std::set<int> seen;
  for (const ir::NodeId id : ir::memory_nodes(first)) {
    if (!seen.insert(first.body[id].access.buffer).second) continue;
    if (const std::optional<TileBlock> block = block_of(family, id, row_loop)) shape.blocks.push_back(*block);
  }
  return shape;
}

/// The shape in which some of the traffic is a block, and the rest is dense along the rows.
std::optional<TileShape> transposing_shape(const ir::Family& family) {
  const ir::Region& region = family.pieces.front();
  std::vector<ir::NodeId> traffic = traffic_of(region);
  if (ir::is_reduction(region)) traffic.push_back(main_store(region));
  for (int loop = std::min(ir::parallel_loop_count(region), count_of(region.loops) - 1) - 1; loop >= 0;
       --loop) {
    const auto is_dense = [&](ir::NodeId id) { return is_dense_along(family, id, {loop, loop}); };
    std::optional<TileShape> shape =
        std::ranges::any_of(traffic, is_dense) ? shape_along(family, loop) : std::nullopt;
    if (!shape) continue;
    std::erase_if(shape->blocks, [](const TileBlock& block) { return block.row_length == 1; });
    const auto is_block = [&](ir::NodeId id) { return is_in_block(family, *shape, id); };
    shape->transposes =
        std::ranges::any_of(traffic, is_block) &&
        std::ranges::all_of(traffic, [&](ir::NodeId id) { return is_block(id) || is_dense(id); });
    if (shape->transposes) return shape;
  }
  return std::nullopt;
}

}  // namespace

std::optional<TileShape> tile_shape(const ir::Family& family) {
  constexpr std::int64_t short_row_bytes = 4096;
  const ir::Region& first = family.pieces.front();
  const bool has_pieces = family.pieces.size() > 1;
  if (auto shape = has_pieces ? std::nullopt : transposing_shape(family)) return shape;

  const int loops = count_of(first.loops);
  int row_loop =
      has_pieces ? family.shared_loops - 1 : std::min(ir::parallel_loop_count(first) - 1, loops - 2);
  if (row_loop < 0) return std::nullopt;
  // A loop too short to fill tiles becomes part of the row.
  const int bytes = bytes_of(first.body[main_store(first)].type);
  while (row_loop > 0 && surely_at_most(ir::trip_count(family, row_loop, loops) * bytes, short_row_bytes))
    --row_loop;
  return shape_along(family, row_loop);
}

std::vector<TileBlock> staged_blocks(const ir::Family& family, const TileShape& shape, std::int64_t stage) {
  std::vector<TileBlock> blocks = shape.blocks;
  std::erase_if(blocks, [&](const TileBlock& block) {
    return family.body()[block.node].op == ir::Op::store ? stage % 2 != 0 : stage < 3;
  });
  return blocks;
}

std::int64_t row_bytes(const ir::Family& family, const std::vector<TileBlock>& blocks) {
  std::int64_t bytes = 0;
  for (const TileBlock& block : blocks) bytes += block.row_length * bytes_of(family.body()[block.node].type);
  return bytes;
}

bool is_in_block(const ir::Family& family, const TileShape& shape, ir::NodeId id) {
  return std::ranges::any_of(shape.blocks, [&](const TileBlock& block) {
    return family.body()[block.node].access.buffer == family.body()[id].access.buffer;
  });
}

std::optional<ir::FillAndMarks> staged_fill_and_marks(const ir::Family& family, const TileShape& shape,
                                                      std::int64_t stage) {
  const ir::Region& region = family.pieces.front();
  if (family.pieces.size() > 1 || shape.transposes || stage % 2 != 0 ||
      !is_in_block(family, shape, ir::last_node(region)))
    return std::nullopt;
  std::optional<ir::FillAndMarks> marked = ir::as_fill_and_marks(region);
  // The marked loop must lie within a row.
  if (marked && ir::trip_count(marked->marks, shape.row_loop + 1, count_of(region.loops)) == shape.columns)
    marked.reset();
  return marked;
}

}  // namespace kiln
