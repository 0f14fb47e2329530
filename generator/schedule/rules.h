// The default schedules. Rules look at access patterns and sizes, never at op names.
#pragma once

#include <algorithm>
#include <optional>

#include "generator/ir/family.h"
#include "generator/schedule/schedule.h"
#include "generator/schedule/target.h"

namespace kiln {

/// Drivers keep a little of a group's local memory for themselves.
inline constexpr std::int64_t drivers_local_bytes = 256;
inline std::int64_t usable_local_bytes(const Target& target) {
  return std::max(target.local_bytes - drivers_local_bytes, target.local_bytes / 2);
}
/// A requantization of bytes keeps a table there.
inline constexpr std::int64_t table_bytes = 256;
inline constexpr std::int64_t most_tables = 16;

/// Always gives a schedule that works: it follows `hint` as far as the family and the target allow.
Schedule choose_schedule(const ir::Family& family, const Target& target, const Schedule& hint);

// The rule of each skeleton, for choose_schedule.
Schedule map_schedule(const ir::Family& family, const Target& target, const Schedule& hint);
Schedule reduce_schedule(const ir::Family& family, const Target& target, const Schedule& hint);
/// Nothing unless the family is a matrix product or a convolution that gains from tiles, or is asked to take
/// them.
std::optional<Schedule> contraction_schedule(const ir::Family& family, const Target& target,
                                             const Schedule& hint);
/// Nothing unless the family is one row times matrices that are packed or several, or is asked to be taken
/// so.
std::optional<Schedule> row_product_schedule(const ir::Family& family, const Target& target,
                                             const Schedule& hint);
/// A contraction's schedule for the sizes at which its names give it few results.
struct SmallProduct {
  Schedule schedule;
  std::int64_t most_outputs;
};
/// The smallest first.
std::vector<SmallProduct> small_product_schedules(const ir::Family& family, const Target& target,
                                                  const Schedule& hint);
/// Nothing if the family has no rows, or if one does not fit.
std::optional<Schedule> tile_schedule(const ir::Family& family, const Target& target, const Schedule& hint);
/// Nothing if the family has no small windows, or suits another skeleton better.
std::optional<Schedule> window_schedule(const ir::Family& family, const Target& target, const Schedule& hint);
/// Whether a map with this schedule moves whole words on both sides of a transposition.
bool transposes_in_words(const ir::Family& family, const Schedule& map);
/// The columns of the family's transposing tile, or very many if it has none that is worth it.
std::int64_t transposed_columns(const ir::Family& family);
bool prefers_tile(const ir::Family& family, const Schedule& otherwise);
Schedule serial_schedule(const ir::Family& family, const Target& target, const Schedule& hint);

/// A count of independent work as the rules see it. One with names is taken to be enough for any device,
/// since a schedule matters little where it is not.
inline std::int64_t ample(const Extent& count) {
  return count.is_fixed()           ? count.number()
         : surely_at_most(count, 1) ? 1
                                    : std::max<std::int64_t>(count.typical(), 1 << 26);
}

/// Whether groups have one work-item, whatever the family.
inline bool runs_serially(const Target& target, const Schedule& hint) {
  return hint.is_serial() || (target.is_cpu && hint.group == 0) || target.max_group == 1;
}

/// The hinted number if there is one, else the rule's; within [1, most] either way.
std::int64_t settle(std::int64_t hinted, std::int64_t by_rule, std::int64_t most);

/// The different requantizations among the pieces, counted no further than one past `most_tables`.
std::int64_t count_tables(const ir::Family& family);
/// The bytes that the traffic loads, or stores, at each step.
std::int64_t traffic_bytes(const ir::Region& region, ir::Op op);
/// The lanes that fill a word with the widest traffic that is dense along the loop; 1 if none is.
std::int64_t lanes_of_a_word(const ir::Family& family, int loop);
/// The choice of `shuffle`, for lanes that are neighbours in their group.
std::int64_t shuffle_choice(const Schedule& schedule, const Target& target, const Schedule& hint);
/// The choice of `images`, or 0 if the target has none.
std::int64_t images_choice(const Target& target, const Schedule& hint);
/// The choice of `stream`: an output too large for the cache should not push out inputs that are read again.
std::int64_t stream_choice(const ir::Family& family, const Target& target, const Schedule& hint);

}  // namespace kiln
