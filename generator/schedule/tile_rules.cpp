// Rules for the tile skeleton.
#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "generator/schedule/geometry.h"
#include "generator/schedule/rules.h"
#include "generator/schedule/tiles.h"

namespace kiln {
namespace {

/// Below this, the ends of a row that is not made of aligned vectors cost more than a tile does.
constexpr std::int64_t narrow_row_bytes = 512;

bool reduction_prefers_tile(const ir::Family& family, const TileShape& shape) {
  const ir::Region& region = family.pieces.front();
  const std::optional<ir::NodeId> load = ir::largest_access(region, ir::Op::load);
  if (!load || !is_in_block(family, shape, *load)) return false;
  const ir::Node& node = region.body[*load];
  const std::int64_t row = node.access.strides[shape.row_loop].number() * bytes_of(node.type);
  const std::int64_t run = region.loops[ir::dense_loop(region)].extent.typical() * bytes_of(node.type);
  // A work-item does a whole row, so a body with much arithmetic needs short ones to have enough of them.
  const bool is_one_sweep = traffic_bytes(region, ir::Op::store) == 0;
  return row <= (is_one_sweep ? narrow_row_bytes : narrow_row_bytes / 4) &&
         (run < word_bytes || run % (row <= narrow_row_bytes / 4 ? word_bytes : word_bytes / 2) != 0);
}

/// A transposing tile has no more rows than their loop, and a small one is all overhead.
bool fills_tiles(const ir::Family& family, const TileShape& shape) {
  constexpr std::int64_t least_bytes = 2048;
  return ample(family.loops()[shape.row_loop].extent) >= least_bytes / row_bytes(family, shape.blocks);
}

bool map_prefers_tile(const ir::Family& family, const TileShape& shape, const Schedule& map) {
  if (shape.transposes) return fills_tiles(family, shape) && !transposes_in_words(family, map);
  const Line line = innermost_line(family, map.span);
  const ir::Region& region = family.pieces.front();
  // Reads that are scattered alike in every row are far cheaper from local memory.
  const std::vector<bool> by_row = ir::varying_nodes(family, shape.row_loop, shape.row_loop + 1);
  const std::int64_t lanes = lanes_of_a_word(family, line.last);
  const auto is_scattered = [&](const TileBlock& block) {
    const ir::Access& access = family.body()[block.node].access;
    return !is_dense_along(family, block.node, line) && !ir::has_varying_index(access, by_row) &&
           std::ranges::any_of(access.indirect, [&](const ir::Indirect& term) {
             return ir::depends_on_memory(region, term.index);
           });
  };
  if (std::ranges::any_of(shape.blocks, is_scattered)) return true;

  const bool is_ragged = must_be_ragged(family, line, map.vector);
  if (map.span == 1 && !is_ragged && map.vector > 1 &&
      map.vector >= (family.pieces.size() > 1 ? lanes : lanes / 2))
    return false;
  if (staged_fill_and_marks(family, shape, 2)) return true;
  // Single bytes are too many to load lane by lane.
  const auto is_block = [&](ir::NodeId id) { return is_in_block(family, shape, id); };
  if (map.span > 1) return lanes == word_bytes && std::ranges::all_of(traffic_of(region), is_block);
  if (lanes == 1 || line.last < family.shared_loops) return !shape.blocks.empty() || family.pieces.size() > 1;
  return map.lanes == 0 && shortest_line(family, line) * (word_bytes / lanes) < narrow_row_bytes;
}

/// With few columns, neighbours that take a few bytes each seldom meet in a bank of local memory.
std::int64_t vector_across_rows(const ir::Family& family, const TileShape& shape, std::int64_t rows,
                                const Schedule& hint) {
  constexpr std::int64_t short_row_bytes = 64;
  const ir::Region& region = family.pieces.front();
  const std::int64_t bytes = bytes_of(region.body[shape.blocks.front().node].type);
  const std::int64_t widest = lanes_of_a_word(family, shape.row_loop);
  const std::int64_t by_rule = !ir::is_reduction(region)
                                   ? std::min(widest, rows <= 8 * widest ? widest : 8 / bytes)
                               : row_bytes(family, shape.blocks) <= short_row_bytes ? 4 / bytes
                                                                                    : 1;
  std::int64_t lanes = floor_pow2(settle(hint.vector, by_rule, std::min<std::int64_t>(rows, 16)));
  while (!has_whole_vectors(family, {shape.row_loop, shape.row_loop}, lanes)) lanes /= 2;
  return lanes;
}

}  // namespace

bool transposes_in_words(const ir::Family& family, const Schedule& map) {
  const std::optional<int> crossing = crossing_loop(family);
  return crossing && map.vector == lanes_of_a_word(family, count_of(family.loops()) - 1) &&
         !loads_across(family, *crossing, map.items).empty();
}

std::int64_t transposed_columns(const ir::Family& family) {
  const std::optional<TileShape> shape = tile_shape(family);
  return shape && shape->transposes && fills_tiles(family, *shape) ? shape->columns
                                                                   : std::numeric_limits<std::int64_t>::max();
}

bool prefers_tile(const ir::Family& family, const Schedule& otherwise) {
  const std::optional<TileShape> shape = tile_shape(family);
  if (!shape) return false;
  return ir::is_reduction(family.pieces.front()) ? reduction_prefers_tile(family, *shape)
                                                 : map_prefers_tile(family, *shape, otherwise);
}

std::optional<Schedule> tile_schedule(const ir::Family& family, const Target& target, const Schedule& hint) {
  constexpr std::int64_t most_steps = 16 * 1024;
  const ir::Region& first = family.pieces.front();
  const std::optional<TileShape> shape = tile_shape(family);
  if (!shape || shape->columns > most_steps || !surely_at_most(ir::reducing_trips(first), most_steps))
    return std::nullopt;

  Schedule schedule{Skeleton::tile, 1};
  schedule.stage = settle(hint.stage, target.stages ? 4 : 1, 4);
  const std::int64_t staged_bytes = row_bytes(family, staged_blocks(family, *shape, schedule.stage));
  const std::int64_t rows = ample(family.loops()[shape->row_loop].extent);
  // Aligning a block takes up to two words.
  const std::int64_t reserved_bytes =
      drivers_local_bytes + table_bytes * count_tables(family) + 2 * word_bytes * count_of(shape->blocks);
  const std::int64_t room =
      staged_bytes == 0 ? 1 << 16 : (target.local_bytes - reserved_bytes) / staged_bytes;
  if (room < 1) return std::nullopt;
  const std::int64_t most_rows = std::min(room, ceil_pow2(rows));

  const std::optional<ir::FillAndMarks> marked = staged_fill_and_marks(family, *shape, schedule.stage);
  const std::int64_t columns =
      marked ? ir::trip_count(marked->marks, shape->row_loop + 1, count_of(first.loops)).number()
             : shape->columns;
  const std::int64_t element_bytes = bytes_of(first.body[main_store(first)].type);
  const std::int64_t bytes = std::max(staged_bytes, shape->columns * element_bytes);
  // What is read or written outside the tile wants more groups in flight to hide it.
  const std::int64_t tile_bytes = target.tile_bytes / (family.pieces.size() > 1 || shape->transposes ? 2 : 1);
  // Small problems take smaller tiles, so that every compute unit gets some.
  const std::int64_t all_rows = ample(ir::trip_count(first, 0, shape->row_loop + 1));
  const std::int64_t usual_rows =
      floor_pow2(std::min(tile_bytes / bytes, all_rows / (2 * target.compute_units)));
  schedule.stream = marked ? stream_choice(family, target, hint) : settle(hint.stream, 1, 2);

  if (shape->transposes) {
    // Each column's run fills a sector, or the tile is of no use.
    const std::int64_t least_rows = sector_bytes / element_bytes;
    if (most_rows < std::min(least_rows, rows) && hint.skeleton != Skeleton::tile) return std::nullopt;
    const std::int64_t wanted_rows = std::min(
        std::max(usual_rows, ir::is_reduction(first) ? target.wave : 2 * least_rows), floor_pow2(most_rows));
    schedule.vector = vector_across_rows(family, *shape, wanted_rows, hint);
    const std::int64_t vectors = ceil_div(rows, schedule.vector);
    schedule.items = 1;
    schedule.lanes = settle(hint.lanes, rows <= wanted_rows ? vectors : wanted_rows / schedule.vector,
                            most_rows / schedule.vector);
    const std::int64_t slots = columns * schedule.lanes;
    // A reduction has few slots, and more work-items than those help to copy its rows in.
    const std::int64_t workers = ir::is_reduction(first)
                                     ? std::max(slots, slots > target.wave ? target.usual_group / 2 : 1)
                                     : ceil_div(slots, 4);
    schedule.group =
        settle(hint.group, std::min(target.usual_group, round_up(workers, target.wave)), target.max_group);
    return schedule;
  }

  const std::int64_t filling_lanes = floor_pow2(target.usual_group / columns);
  schedule.lanes =
      settle(hint.lanes, std::min(filling_lanes, std::max(usual_rows, target.wave / columns)), most_rows);
  const std::int64_t depth =
      family.pieces.size() > 1 ? std::max<std::int64_t>(32 / element_bytes, 8) : usual_rows;
  schedule.items = settle(hint.items, std::min(usual_rows / schedule.lanes, depth),
                          std::min<std::int64_t>(most_rows / schedule.lanes, 4096));

  const std::int64_t strands = columns * schedule.lanes;
  const std::int64_t turns = ceil_div(
      strands, std::min(strands > 2 * target.usual_group && schedule.items > 1 ? target.usual_group
                                                                               : 2 * target.usual_group,
                        target.max_group));
  schedule.group =
      settle(hint.group, std::max(round_up(ceil_div(strands, turns), target.wave), target.usual_group / 2),
             target.max_group);
  return schedule;
}

}  // namespace kiln
