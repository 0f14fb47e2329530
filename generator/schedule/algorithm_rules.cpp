#include "generator/schedule/algorithm_rules.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "generator/base/arithmetic.h"
#include "generator/schedule/rules.h"

namespace kiln {
namespace {

using ir::Attention;

constexpr std::int64_t largest_head = 256;

std::int64_t local_floats(const Target& target) {
  return std::max(target.local_bytes - drivers_local_bytes, target.local_bytes / 2) / 4;
}

/// A power of two for about so many steps.
std::int64_t group_for(std::int64_t steps, std::int64_t most, const Target& target) {
  if (target.is_cpu) return 1;
  const auto wanted = std::bit_ceil(static_cast<std::uint64_t>(std::clamp(steps, target.wave, most)));
  return floor_pow2(std::min(static_cast<std::int64_t>(wanted), target.max_group));
}

Schedule query_by_query(const ir::AlgorithmRegion& region, const Target& target) {
  const std::int64_t columns = std::clamp<std::int64_t>(region.extent(Attention::column).typical(), 1, 128);
  Schedule schedule{.skeleton = Skeleton::algorithm, .group = 2 * group_for(256, 256, target)};
  do {
    schedule.group /= 2;
    schedule.lanes = std::min<std::int64_t>(schedule.group, 16);
    schedule.items = ceil_div(columns, schedule.lanes);
  } while (schedule.group > 1 && schedule.group * (schedule.items + 3) > local_floats(target));
  return schedule;
}

std::optional<Schedule> in_tiles(const ir::AlgorithmRegion& region, const Target& target) {
  for (const int loop : {Attention::depth, Attention::column}) {
    const Extent& size = region.extent(loop);
    if (!size.is_fixed() || size == 0 || size.number() > largest_head) return std::nullopt;
  }
  const std::int64_t key_workers = target.is_cpu ? 1 : 8;
  const std::int64_t group = target.is_cpu ? 1 : std::min<std::int64_t>(128, floor_pow2(target.max_group));
  if (group < key_workers) return std::nullopt;
  const std::int64_t heads = (region.extent(Attention::batch) * region.extent(Attention::head)).typical(4);
  const std::int64_t rows = (region.extent(Attention::share) * region.extent(Attention::query)).typical(256);
  for (std::int64_t block_rows = target.is_cpu ? 16 : 4; block_rows > 0; block_rows /= 2) {
    const std::int64_t tile_rows = block_rows * group / key_workers;
    const bool fills = heads * ceil_div(rows, tile_rows) >= target.compute_units && rows > tile_rows / 2;
    const std::int64_t sums = block_rows * ceil_div(region.extent(Attention::column).number(), key_workers);
    if (block_rows > 1 && (!fills || (!target.is_cpu && sums > target.most_sums))) continue;
    const std::int64_t fewest_keys = block_rows > 1 ? 4 : 1;
    for (std::int64_t keys = target.is_cpu ? 16 : block_rows > 2 ? 4 : 8; keys >= fewest_keys; keys /= 2) {
      const Schedule schedule{.skeleton = Skeleton::algorithm,
                              .vector = target.is_cpu ? 8 : 4,
                              .group = group,
                              .rows = tile_rows,
                              .columns = keys * key_workers,
                              .block_rows = block_rows,
                              .block_columns = keys};
      if (AttentionTiles(region, schedule).floats <= local_floats(target)) return schedule;
    }
  }
  return std::nullopt;
}

std::vector<AlgorithmVariant> attention_variants(const ir::AlgorithmRegion& region, const Target& target) {
  constexpr std::int64_t few_queries = 2;
  const std::optional<Schedule> tiles = in_tiles(region, target);
  if (!tiles) return {{query_by_query(region, target)}};
  return {{query_by_query(region, target), excess(region.extent(Attention::query) - few_queries)}, {*tiles}};
}

Schedule scan_schedule(const ir::AlgorithmRegion& region, const Target& target) {
  const std::int64_t length = region.extent(ir::Scan::element).typical();
  // Lines that are short, or that lie side by side, take a work-item each.
  if (target.is_cpu || length <= 32 || region.extent(ir::Scan::inner).typical() >= target.wave)
    return {.skeleton = Skeleton::algorithm, .group = group_for(64, 64, target), .items = 1, .lanes = 1};
  const std::int64_t group =
      std::min(group_for(length / 4, 512, target), floor_pow2(local_floats(target) / 2));
  return {.skeleton = Skeleton::algorithm, .group = group, .items = 4, .lanes = group};
}

}  // namespace

AttentionTiles::AttentionTiles(const ir::AlgorithmRegion& region, const Schedule& schedule)
    : key_workers(schedule.columns / schedule.block_columns),
      depth(round_up(region.extent(Attention::depth).number(), schedule.vector)),
      columns(round_up(region.extent(Attention::column).number(), schedule.vector * key_workers)),
      floats((schedule.rows + schedule.columns) * (depth + schedule.vector) + schedule.columns * columns +
             schedule.rows * (round_up(schedule.columns, 4) + 4 + key_workers)) {}

std::vector<AlgorithmVariant> schedule_algorithm(const ir::AlgorithmRegion& region, const Target& target) {
  Schedule schedule{.skeleton = Skeleton::algorithm};
  switch (region.algorithm()) {
    case ir::Algorithm::attention: return attention_variants(region, target);
    case ir::Algorithm::scan: return {{scan_schedule(region, target)}};
    case ir::Algorithm::sort:
      schedule.group = group_for(region.extent(ir::Sort::element).typical(), 1024, target);
      break;
    case ir::Algorithm::scatter:
      schedule.group = group_for(128, 128, target);
      schedule.items = target.is_cpu ? 1 : 256 * target.compute_units;
      break;
    case ir::Algorithm::suppress:
      schedule.group = group_for(region.extent(ir::Suppress::box).typical(), 256, target);
      break;
  }
  return {{schedule}};
}

}  // namespace kiln
