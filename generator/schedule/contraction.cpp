#include "generator/schedule/contraction.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"

namespace kiln {
namespace {

constexpr std::int64_t banks = 32;

/// Along the innermost of `loops`, and as many before it as the access runs on through.
Vectors widest_vectors(const ir::Family& family, ir::NodeId id, const std::vector<int>& loops) {
  Line line{loops.back(), loops.back()};
  if (!is_dense_along(family, id, line)) return {line};
  while (std::ranges::count(loops, line.first - 1) > 0 &&
         is_dense_along(family, id, {line.first - 1, line.last}))
    --line.first;
  std::int64_t lanes = word_bytes / bytes_of(family.body()[id].type);
  while (lanes > 1 && !(has_whole_vectors(family, line, lanes) && is_aligned(family, id, line, lanes)))
    lanes /= 2;
  return {line, lanes};
}

FactorAccess access_of(const ir::Family& family, const ir::Factor& factor, const std::vector<int>& reducing,
                       std::int64_t window) {
  constexpr std::int64_t small_window = 11;
  const ir::Region& region = family.pieces.front();
  const Line depth{reducing.front(), reducing.back()};
  const std::optional<ir::NodeId> load = ir::main_load(region, factor.nodes);
  FactorAccess access{.vectors = {depth}};
  if (!load) return access;
  const ir::Node& node = region.body[*load];
  const auto distance = [&](int loop) { return std::abs(node.access.strides[loop].typical()); };
  if (!factor.loops.empty()) {
    const std::int64_t across = distance(factor.loops.back());
    const bool slides = region.loops[depth.last].extent.typical() <= small_window && across <= 2;
    access.is_dense_in_depth =
        across == 0 || (!slides && distance(depth.last) != 0 && distance(depth.last) < across);
  }
  access.vectors = widest_vectors(family, *load, access.is_dense_in_depth ? reducing : factor.loops);
  if (!is_linear_along(family, *load, depth)) access.window = window;
  access.loaded_bytes = bytes_of(node.type);
  const auto reads_memory = [&](ir::NodeId id) { return ir::depends_on_memory(region, id); };
  const bool is_direct = node.access.indirect.empty() && std::ranges::none_of(node.operands, reads_memory);
  // A copy cannot turn a word around.
  const bool is_direct_word =
      is_direct && (access.vectors.lanes == 1 || node.access.strides[access.vectors.line.last] == 1);
  access.is_plain = is_direct_word && factor.value == load;
  access.is_plain_when_narrow = is_direct_word && factor.narrow == load;
  return access;
}

}  // namespace

ProductShape::ProductShape(const ir::Family& family, ir::Contraction product)
    : contraction(std::move(product)) {
  constexpr std::int64_t largest_window = 27;
  const ir::Region& region = family.pieces.front();
  batch = ir::trip_count(region, contraction.batch);
  rows = ir::trip_count(region, contraction.rows.loops);
  columns = ir::trip_count(region, contraction.columns.loops);
  depth = ir::reducing_trips(region);
  for (int loop = ir::parallel_loop_count(region); loop < count_of(region.loops); ++loop)
    depth_loops.push_back(loop);
  if (!contraction.columns.loops.empty())
    stored = widest_vectors(family, main_store(region), contraction.columns.loops);
  for (int loop = depth_loops.back(); loop > depth_loops.front(); --loop) {
    const Extent steps = region.loops[loop].extent * window;
    if (!surely_at_most(steps, largest_window) || !steps.is_fixed()) break;
    window = steps.number();
  }
  row_access = access_of(family, contraction.rows, depth_loops, window);
  column_access = access_of(family, contraction.columns, depth_loops, window);
  if (!contraction.rows.narrow || !contraction.columns.narrow) return;
  const DType type = region.body[*contraction.rows.narrow].type;
  if (!is_float(type) || type == region.body[*contraction.columns.narrow].type) narrow_bytes = bytes_of(type);
  allows_half_arithmetic = narrow_bytes > 0 && type == DType::f16 &&
                           region.body[region.body[contraction.sum].operands[0]].bits == ir::half_product;
}

Spread::Spread(std::int64_t group, std::int64_t leading_slots, std::int64_t trailing_slots)
    : leading(leading_slots),
      trailing(trailing_slots),
      leading_workers(std::min(group, leading)),
      trailing_workers(std::min(group / leading_workers, trailing)),
      leading_items(ceil_div(leading, leading_workers)),
      trailing_items(ceil_div(trailing, trailing_workers)) {}

FactorTile::FactorTile(const ProductShape& shape, const FactorAccess& access, std::int64_t tile_side,
                       const Schedule& schedule)
    : side(tile_side),
      element_bytes(has_narrow_tiles(schedule) ? shape.narrow_bytes : sum_bytes),
      workers_lead_in_depth(access.is_dense_in_depth),
      vectors_run_in_depth(access.is_dense_in_depth),
      vectors(access.vectors),
      bytes(round_up(side * schedule.depth * element_bytes, word_bytes)) {
  vectors.lanes = std::gcd(vectors.lanes, vectors_run_in_depth ? schedule.depth : side);
  const bool may_be_async = schedule.loads == TileLoads::async;
  if (schedule.product == BlockProduct::tensor_cores || schedule.product == BlockProduct::dot) {
    // Only 16-bit fragments can be transposed as they are read, and single elements are better stored as
    // words.
    const bool gathers = (!vectors_run_in_depth && (element_bytes == 1 || vectors.lanes == 1)) ||
                         (schedule.product == BlockProduct::dot && vectors.lanes < dot_terms);
    if (gathers) {
      vectors_run_in_depth = true;
      vectors = {{shape.depth_loops.front(), shape.depth_loops.back()},
                 schedule.product == BlockProduct::dot ? dot_terms : word_bytes / element_bytes};
      while (!shape.depth.is_multiple_of(vectors.lanes)) vectors.lanes /= 2;
    }
    vectors.lanes = std::min(vectors.lanes, word_bytes / element_bytes);
    lines_run_in_depth = vectors_run_in_depth;
    is_async = may_be_async && !gathers && access.is_plain_when_narrow && vectors.lanes * element_bytes >= 4;
    return;
  }
  is_async = may_be_async && access.is_plain;
  // A copy cannot transpose a vector.
  if (is_async && vectors_run_in_depth) vectors.lanes = 1;
  // One work-item finds a row once, and then walks through its windows.
  if (schedule.is_serial() && vectors.lanes == 1 && shape.window > 1)
    workers_lead_in_depth = vectors_run_in_depth = true;
  if (workers_lead_in_depth && side >= 4 && !schedule.is_direct()) {
    run = std::gcd(vectors.lanes, schedule.depth / schedule.slices);
    skew = schedule.is_serial()
               ? 16
               : std::max<std::int64_t>(4, banks / ceil_pow2(schedule.depth / vectors.lanes)) % banks;
  }
  bytes = round_up(bytes + schedule.depth / run * skew * element_bytes, word_bytes);
}

Spread FactorTile::spread(const Schedule& schedule) const {
  const std::int64_t deep = schedule.depth / (vectors_run_in_depth ? vectors.lanes : 1);
  const std::int64_t across = side / (vectors_run_in_depth ? 1 : vectors.lanes);
  const std::int64_t workers = tile_workers(schedule);
  return workers_lead_in_depth ? Spread(workers, deep, across) : Spread(workers, across, deep);
}

Tiling::Tiling(const ProductShape& shape, const Schedule& schedule)
    : rows(shape, shape.row_access, schedule.is_direct() ? schedule.block_rows : schedule.rows, schedule),
      columns(shape, shape.column_access, schedule.is_direct() ? schedule.block_columns : schedule.columns,
              schedule),
      block_rows{rows.side / schedule.block_rows, std::gcd<std::int64_t>(schedule.block_rows, 4)},
      block_columns{columns.side / schedule.block_columns, std::gcd<std::int64_t>(schedule.block_columns, 4)},
      stored_lanes(std::gcd(shape.stored.lanes, columns.side)),
      shared_bytes(schedule.buffers * (rows.bytes + columns.bytes)) {
  constexpr std::int64_t most_sums_a_round = 32;
  if (schedule.product == BlockProduct::tensor_cores) {
    block_rows.run = 1;
    block_columns.run = 2;
  }
  if (schedule.is_direct()) block_rows.run = block_columns.run = 1;
  pitch = round_up(schedule.columns, 4) + 4 * block_columns.run;
  if (has_private_tiles(schedule)) return;
  const auto staged_bytes = [&] { return schedule.slices * schedule.rows / rounds * pitch * sum_bytes; };
  while (rounds < schedule.block_rows &&
         (schedule.block_rows % rounds != 0 || staged_bytes() > shared_bytes ||
          schedule.rows * schedule.columns > most_sums_a_round * rounds * schedule.group))
    ++rounds;
  shared_bytes = std::max(shared_bytes, staged_bytes());
  local_bytes = shared_bytes;
  if (!has_narrow_tiles(schedule)) return;
  if (shape.contraction.columns.zero_point) local_bytes += schedule.rows * sum_bytes;
  if (shape.contraction.rows.zero_point) local_bytes += schedule.columns * sum_bytes;
}

std::int64_t workers_of(const Schedule& schedule) {
  return schedule.rows / schedule.block_rows * (schedule.columns / schedule.block_columns) * schedule.slices;
}

bool is_consistent(const ProductShape& shape, const Schedule& schedule) {
  if (schedule.rows % schedule.block_rows != 0 || schedule.columns % schedule.block_columns != 0 ||
      schedule.depth % schedule.slices != 0)
    return false;
  const auto is_pow2 = [](std::int64_t number) { return number == floor_pow2(number); };
  const std::int64_t terms = schedule.depth / schedule.slices;
  if (schedule.product == BlockProduct::half)
    return schedule.block_columns % 2 == 0 && terms <= most_half_terms;
  if (schedule.product == BlockProduct::dot) return terms % dot_terms == 0;
  if (schedule.product != BlockProduct::tensor_cores) return true;
  // A warp is 8 by 4 work-items. It reads fragments in pairs, each 32 bytes deep, from swizzled lines.
  return shape.narrow_bytes > 0 && is_pow2(schedule.rows) && is_pow2(schedule.columns) &&
         is_pow2(schedule.depth) && schedule.block_rows >= 2 && schedule.block_columns >= 4 &&
         schedule.rows >= 8 * schedule.block_rows && schedule.columns >= 4 * schedule.block_columns &&
         schedule.depth * shape.narrow_bytes >= 32 * schedule.slices;
}

}  // namespace kiln
