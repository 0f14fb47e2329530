// GPU rules for the map skeleton.
#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "generator/schedule/geometry.h"
#include "generator/schedule/rules.h"

namespace kiln {
namespace {

constexpr std::int64_t most_items = 32;

bool takes_vectors(const ir::Family& family, Line line, std::int64_t lanes) {
  return lanes == 1 || (line.first >= family.shared_loops &&
                        ir::trip_count(family, line.first, line.last + 1).typical() >= lanes &&
                        (has_whole_vectors(family, line, lanes) || is_single_line(family, line)));
}

/// The fewest inner loops, if more than one, that the main store fills with aligned vectors.
std::optional<std::int64_t> flat_span(const ir::Family& family, std::int64_t lanes) {
  const ir::NodeId store = main_store(family.pieces.front());
  for (std::int64_t span = 2; lanes > 1 && family.pieces.size() == 1 && span <= count_of(family.loops());
       ++span) {
    const Line line = innermost_line(family, span);
    if (is_dense_along(family, store, line) && takes_vectors(family, line, lanes) &&
        is_aligned(family, store, line, lanes))
      return span;
  }
  return std::nullopt;
}

/// Sets `vector` and `span`.
void choose_vectors(const ir::Family& family, const Schedule& hint, bool transposes, Schedule& schedule) {
  const Line inner = innermost_line(family);
  const std::vector<ir::NodeId> traffic = traffic_of(family.pieces.front());
  const auto all_traffic = [&](auto test) { return std::ranges::all_of(traffic, test); };
  const std::int64_t widest = floor_pow2(settle(hint.vector, lanes_of_a_word(family, inner.last), 16));
  const std::int64_t bytes = word_bytes / lanes_of_a_word(family, inner.last);

  std::int64_t whole = widest;
  while (!takes_vectors(family, inner, whole)) whole /= 2;
  std::int64_t aligned = whole;
  while (!all_traffic([&](ir::NodeId id) {
    return !is_dense_along(family, id, inner) || is_aligned(family, id, inner, aligned);
  }))
    aligned /= 2;
  schedule.vector = hint.vector > 0 ? whole : aligned;
  schedule.span = 1;
  if (transposes || (schedule.vector == widest && hint.span <= 1)) return;

  // A vector may run on into the next line. What does not follow it there is loaded lane by lane, which keeps
  // up with memory only for wide elements.
  const Extent& length = family.loops().back().extent;
  if (const std::optional<std::int64_t> span = hint.span == 1 ? std::nullopt : flat_span(family, widest)) {
    const bool all_follow =
        all_traffic([&](ir::NodeId id) { return is_dense_along(family, id, innermost_line(family, *span)); });
    const bool has_words = all_traffic([&](ir::NodeId id) { return is_dense_along(family, id, inner); }) &&
                           can_be_ragged(family, inner, 32 * widest);
    if (hint.span > 1 || ((aligned * bytes < 8 || aligned == length) && (all_follow || !has_words))) {
      schedule.vector = widest;
      schedule.span = *span;
      return;
    }
  }
  // Narrower aligned accesses keep up with memory down to 4 bytes. Below that, long lines gain from whole
  // words that are shifted into place.
  const bool wants_words = hint.vector > 0 || aligned * bytes < 4;
  if (wants_words && can_be_ragged(family, inner, (hint.vector > 0 ? 1 : 4) * widest))
    schedule.vector = widest;
}

/// Where it can, a work-item moves a block, with vectors along one side to load and the other to store.
void schedule_rectangles(const ir::Family& family, int crossing, const Schedule& hint, Schedule& schedule) {
  constexpr std::int64_t line_bytes = 128;
  constexpr std::int64_t most_in_a_block = 64;
  const ir::Region& region = family.pieces.front();
  const std::int64_t extent = region.loops[crossing].extent.typical();
  const std::int64_t bytes = bytes_of(region.body[traffic_of(region).front()].type);
  std::int64_t side = std::min({word_bytes / bytes, most_in_a_block / schedule.vector, floor_pow2(extent),
                                most_copies(region, schedule.vector)});
  while (side > 1 && loads_across(family, crossing, side).empty()) side /= 2;

  const std::int64_t filling =
      schedule.group / ceil_pow2(ceil_div(region.loops.back().extent.typical(), schedule.vector));
  // Single narrow elements gain most from long runs of stores, while the cache keeps what is loaded.
  const bool is_narrow = side * schedule.vector * bytes < 4;
  const std::int64_t usual = is_narrow                                          ? 2
                             : schedule.vector * bytes < word_bytes || side > 1 ? warp / 4
                                                                                : warp / 2;
  const std::int64_t lanes = std::max(std::min(line_bytes / (side * bytes), usual), filling);
  if (is_narrow) schedule.items = std::min(2 * schedule.items, most_copies(region, 1));
  schedule.lanes = floor_pow2(settle(hint.lanes, std::min(lanes, ceil_pow2(extent / side)), schedule.group));
  schedule.group -= schedule.group % schedule.lanes;
  schedule.items =
      settle(hint.items, side > 1 ? side : std::min(schedule.items, extent / schedule.lanes), most_items);
}

/// Where several loads resample a plane, single lanes are better than vectors that keep the items from
/// walking through the planes, or that spread neighbours' loads over a larger input.
void narrow_for_resampling(const ir::Family& family, Schedule& schedule) {
  const ir::Region& region = family.pieces.front();
  const std::optional<int> walked = repeating_loop(family);
  const std::vector<ir::NodeId> loads =
      walked ? resampling_loads(family, *walked) : std::vector<ir::NodeId>{};
  if (loads.empty()) return;
  const bool shrinks =
      ir::address_range(region, loads[0]).highest.typical() > ir::trip_count(region).typical();
  if (shrinks || schedule.span > 1 || must_be_ragged(family, innermost_line(family), schedule.vector) ||
      most_copies(region, schedule.vector) == 1)
    schedule.vector = schedule.span = 1;
}

/// The items walk along a loop in which loads repeat, if there is one and there is work enough.
void schedule_walk(const ir::Family& family, std::int64_t waves, const Schedule& hint, Schedule& schedule) {
  const ir::Region& region = family.pieces.front();
  const std::optional<int> walked = repeating_loop(family);
  const std::int64_t copies = most_copies(region, schedule.vector);
  if (!walked || schedule.span > 1 || must_be_ragged(family, innermost_line(family), schedule.vector) ||
      settle(hint.stage, waves > 1 && copies > 1 ? 2 : 1, 2) == 1)
    return;
  const std::vector<bool> moves = ir::varying_nodes(family, *walked, *walked + 1);
  const bool only_stores_move = std::ranges::none_of(ir::memory_nodes(region), [&](ir::NodeId id) {
    return region.body[id].op == ir::Op::load && moves[id];
  });
  const std::int64_t extent = region.loops[*walked].extent.typical();
  const bool resamples = !resampling_loads(family, *walked).empty();
  const std::int64_t items =
      only_stores_move ? ceil_div(extent, ceil_div(extent, std::min({waves, most_items, 2 * copies})))
      : extent <= 4    ? extent
      : resamples && schedule.vector <= 4 ? std::min<std::int64_t>(waves, 4)
                                          : std::max<std::int64_t>(schedule.items, 2);
  schedule.stage = 2;
  schedule.items = settle(hint.items, items, most_items);
}

}  // namespace

Schedule map_schedule(const ir::Family& family, const Target& target, const Schedule& hint) {
  const ir::Region& region = family.pieces.front();
  const std::optional<int> crossing = crossing_loop(family);
  Schedule schedule{Skeleton::map};
  choose_vectors(family, hint, crossing.has_value(), schedule);
  if (hint.vector == 0 && hint.span == 0 && !crossing) narrow_for_resampling(family, schedule);
  schedule.stream = stream_choice(family, target, hint);

  const std::int64_t slots = ceil_div(ample(ir::trip_count(family)), schedule.vector);
  const std::int64_t waves = floor_pow2(slots / (target.compute_units * target.resident_items));
  const std::int64_t slot_bytes =
      schedule.vector * std::max(traffic_bytes(region, ir::Op::load), traffic_bytes(region, ir::Op::store));
  // 32 bytes in flight a work-item saturate memory, and more only spreads the addresses in use.
  // Each group copies its tables, which takes more work to pay for.
  const std::int64_t weight = ir::find_node(region, ir::Op::requantize) ? 2 : 1;
  // Lanes that find their own indices have loads enough, and need the registers.
  const std::int64_t in_flight =
      schedule.span > 1 && traffic_bytes(region, ir::Op::load) * schedule.vector >= word_bytes ? 16
                                                                                               : 32 * weight;
  const std::int64_t items = std::min(
      {waves, floor_pow2(in_flight / slot_bytes), std::int64_t{8}, most_copies(region, schedule.vector)});
  schedule.items = settle(hint.items, items, most_items);
  schedule.group = settle(hint.group, std::min(target.usual_group * weight / 2, round_up(slots, target.wave)),
                          target.max_group);

  if (crossing) {
    schedule_rectangles(family, *crossing, hint, schedule);
  } else {
    schedule_walk(family, waves, hint, schedule);
  }
  return schedule;
}

}  // namespace kiln
