// Rules for OpenCL devices that are CPUs: one work-item a group, each with a long loop.
#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "generator/ir/sweeps.h"
#include "generator/schedule/geometry.h"
#include "generator/schedule/rules.h"
#include "generator/schedule/tiles.h"

namespace kiln {
namespace {

/// It is long enough to hide a group's start, and short enough that the pieces of a row meet in the cache.
constexpr std::int64_t block_bytes = 128 * 1024;

/// Whether each element along the innermost loop is fetched from a computed place, which vectors only slow.
bool looks_up(const ir::Family& family) {
  const int inner = count_of(family.loops()) - 1;
  const std::vector<bool> moves = ir::varying_nodes(family, inner, inner + 1);
  return std::ranges::any_of(family.body(), [&](const ir::Node& node) {
    return node.op == ir::Op::requantize || ir::has_varying_index(node.access, moves);
  });
}

/// A CPU reads a line before it stores to it, unless the store goes around the cache. A line that gets stores
/// of both kinds is several times slower than either, so vectors must fill whole lines.
bool gains_from_streaming(const ir::Family& family, std::int64_t vector) {
  const ir::NodeId store = main_store(family.pieces.front());
  const Line line = innermost_line(family);
  const std::int64_t bytes = bytes_of(family.body()[store].type);
  const auto fills_lines = [&](const ir::Region& piece) {
    const ir::Family alone{{piece}};
    return surely_below(piece.loops[line.last].extent, vector) ||
           (has_whole_vectors(alone, line, cpu_line_bytes / bytes) &&
            is_aligned(alone, store, line, cpu_line_bytes / bytes));
  };
  return vector * bytes >= word_bytes && outgrows_caches(family) != 0 && family.all_pieces(fills_lines);
}

/// Rows too short for a loop of their own run column by column, or as a fill and marks.
std::optional<Schedule> narrow_row_tile(const ir::Family& family, const Target& target) {
  constexpr std::int64_t narrow_row_bytes = 128;
  constexpr std::int64_t tile_bytes = 8 * 1024;
  const std::optional<TileShape> shape = tile_shape(family);
  const std::int64_t bytes = shape ? shape->columns * bytes_of(family.body().back().type) : 0;
  if (!shape || shape->transposes || bytes > narrow_row_bytes) return std::nullopt;
  const bool marks = staged_fill_and_marks(family, *shape, 2).has_value();
  // Look-ups gain only in rows of two. From three on, a loop over the row is faster.
  const bool has_pairs =
      family.all_pieces([](const ir::Region& piece) { return piece.loops.back().extent.typical() <= 2; });
  const bool requantizes = ir::find_node(family.pieces.front(), ir::Op::requantize).has_value();
  if (!marks && !requantizes && !(has_pairs && looks_up(family))) return std::nullopt;
  return tile_schedule(
      family, target,
      {.group = 1, .items = floor_pow2(tile_bytes / bytes), .lanes = 1, .stage = marks ? 2 : 1});
}

Schedule serial_map_schedule(const ir::Family& family, const Schedule& hint) {
  constexpr std::int64_t side = 32;
  const ir::Region& region = family.pieces.front();
  const Line line = innermost_line(family);
  const std::int64_t length = ir::trip_count(family, line.last, line.last + 1).typical();
  if (crossing_loop(family))
    return {Skeleton::map, settle(hint.vector, side, std::min(length, side)), 1,
            settle(hint.items, side, 1 << 20), 1};

  const ir::NodeId store = main_store(region);
  const std::int64_t bytes = bytes_of(region.body[store].type);
  Schedule schedule{Skeleton::map, 1, 1, settle(hint.items, block_bytes / bytes, 1 << 24)};
  // Compilers find the vectors in arithmetic by themselves, but never store them around the cache.
  const bool only_selects =
      std::ranges::none_of(region.body, [](const ir::Node& node) { return node.type == DType::f32; }) &&
      traffic_of(region).size() <= 2 && !looks_up(family);
  if (is_dense_along(family, store, line) && (only_selects || hint.vector > 0)) {
    schedule.vector =
        floor_pow2(settle(hint.vector, cpu_line_bytes / bytes, std::min<std::int64_t>(16, length)));
    schedule.stream = std::min<std::int64_t>(hint.stream, 3);
    if (hint.stream == 0 && gains_from_streaming(family, schedule.vector)) schedule.stream = 3;
  }
  return schedule;
}

Schedule serial_reduce_schedule(const ir::Region& region, const Schedule& hint) {
  constexpr std::int64_t most_held_elements = 16 * 1024;
  const int loop = ir::dense_loop(region);
  const int parallel = ir::parallel_loop_count(region);
  const Extent steps = ir::reducing_trips(region);
  const std::vector<ir::Sweep> sweeps = ir::plan_sweeps(region, steps.is_fixed());
  std::int64_t held = 0;
  for (const ir::Sweep& sweep : sweeps) held += count_of(sweep.held);

  // A row of several loops goes line by line, so that the innermost loop needs no division.
  Schedule schedule{Skeleton::reduce, 1, 1, 1, 1};
  const std::int64_t longest = loop < parallel && sweeps.size() == 2 &&
                                       ir::memory_nodes(region).size() == 2 &&
                                       !ir::find_node(region, ir::Op::reduce_arg_max)
                                   ? 1024
                                   : 256;
  if (loop != parallel)
    schedule.vector = settle(hint.vector, longest, std::min(region.loops[loop].extent.typical(), longest));
  const std::int64_t row = steps.typical() * (loop < parallel ? schedule.vector : 1);
  schedule.items = settle(hint.items, block_bytes / 4 / row, 1 << 20);
  schedule.stage = steps.is_fixed() && held * row <= most_held_elements ? settle(hint.stage, 2, 2) : 1;
  return schedule;
}

}  // namespace

Schedule serial_schedule(const ir::Family& family, const Target& target, const Schedule& hint) {
  if (hint.skeleton == Skeleton::tile) {
    Schedule alone = hint;
    alone.group = 1;
    if (const std::optional<Schedule> tile = tile_schedule(family, target, alone)) return *tile;
  }
  if (ir::is_reduction(family.pieces.front())) return serial_reduce_schedule(family.pieces.front(), hint);
  const std::optional<Schedule> tile =
      hint.skeleton == Skeleton::any ? narrow_row_tile(family, target) : std::nullopt;
  return tile ? *tile : serial_map_schedule(family, hint);
}

}  // namespace kiln
