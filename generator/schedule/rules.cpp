#include "generator/schedule/rules.h"

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "generator/schedule/geometry.h"

namespace kiln {

std::int64_t settle(std::int64_t hinted, std::int64_t by_rule, std::int64_t most) {
  return std::max<std::int64_t>(1, std::min(hinted > 0 ? hinted : by_rule, most));
}

std::int64_t count_tables(const ir::Family& family) {
  const std::optional<ir::NodeId> requantize = ir::find_node(family.pieces.front(), ir::Op::requantize);
  if (!requantize) return 0;
  std::vector<ir::Requantization> tables;
  for (const ir::Region& piece : family.pieces) {
    const ir::Requantization& table = piece.body[*requantize].requantization;
    if (std::ranges::count(tables, table) == 0) tables.push_back(table);
    if (count_of(tables) > most_tables) break;
  }
  return count_of(tables);
}

std::int64_t traffic_bytes(const ir::Region& region, ir::Op op) {
  std::int64_t bytes = 0;
  for (const ir::NodeId id : traffic_of(region))
    bytes += region.body[id].op == op ? bytes_of(region.body[id].type) : 0;
  return bytes;
}

std::int64_t lanes_of_a_word(const ir::Family& family, int loop) {
  const std::vector<bool> varies = ir::varying_nodes(family, loop, loop + 1);
  std::int64_t bytes = 0;
  for (const ir::NodeId id : traffic_of(family.pieces.front())) {
    if (is_dense_along(family, id, {loop, loop}, varies))
      bytes = std::max<std::int64_t>(bytes, bytes_of(family.body()[id].type));
  }
  return bytes == 0 ? 1 : word_bytes / bytes;
}

std::int64_t shuffle_choice(const Schedule& schedule, const Target& target, const Schedule& hint) {
  return target.has(Feature::sub_groups) && schedule.group % target.sub_group == 0
             ? settle(hint.shuffle, 2, 2)
             : 1;
}

std::int64_t images_choice(const Target& target, const Schedule& hint) {
  return target.has(Feature::images) ? settle(hint.images, target.prefers_images ? 2 : 1, 2) : 0;
}

std::int64_t stream_choice(const ir::Family& family, const Target& target, const Schedule& hint) {
  constexpr std::int64_t stays_cached = 256 * 1024;
  constexpr std::int64_t each_name = 1 << 20;
  const ir::Region& first = family.pieces.front();
  const std::int64_t elements = ir::trip_count(first).typical(each_name);
  const std::vector<ir::NodeId> traffic = traffic_of(first);
  const bool reads_again = std::ranges::any_of(ir::memory_nodes(first), [&](ir::NodeId id) {
    const ir::Node& node = first.body[id];
    if (node.op != ir::Op::load) return false;
    if (!node.access.indirect.empty()) return std::ranges::count(traffic, id) > 0;
    // Beside a large input, a small one stays in the cache anyway.
    const auto [lowest, highest] = ir::address_range(first, id);
    const std::int64_t reach = (highest - lowest + 1).typical(each_name);
    return !ir::is_reduction(first) && reach <= elements / 2 &&
           (traffic_bytes(first, ir::Op::load) == 0 ||
            ir::footprint(first, id) >= stays_cached / bytes_of(node.type));
  });
  const bool is_large = ample(ir::trip_count(family) * traffic_bytes(first, ir::Op::store)) >= past_any_cache;
  return settle(hint.stream, target.takes_ptx && reads_again && is_large ? 2 : 1, 2);
}

Schedule choose_schedule(const ir::Family& family, const Target& target, const Schedule& hint) {
  if (const std::optional<Schedule> row = row_product_schedule(family, target, hint)) return *row;
  if (const std::optional<Schedule> window = window_schedule(family, target, hint)) return *window;
  if (const std::optional<Schedule> tiles = contraction_schedule(family, target, hint)) return *tiles;
  if (runs_serially(target, hint)) return serial_schedule(family, target, hint);
  const Schedule direct =
      (ir::is_reduction(family.pieces.front()) ? reduce_schedule : map_schedule)(family, target, hint);
  const bool tiles =
      hint.skeleton == Skeleton::any ? prefers_tile(family, direct) : hint.skeleton == Skeleton::tile;
  const Schedule schedule = tiles ? tile_schedule(family, target, hint).value_or(direct) : direct;
  // A group of one is how emitters know a serial schedule.
  return schedule.is_serial() ? serial_schedule(family, target, hint) : schedule;
}

}  // namespace kiln
