// Rules for the window skeleton, in which a work-item keeps `items` rows of `vector` outputs.
#include <numeric>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "generator/schedule/geometry.h"
#include "generator/schedule/rules.h"
#include "generator/schedule/stencil.h"

namespace kiln {
namespace {

/// The most lanes that one load of the image can take.
std::int64_t widest_word(const ir::Region& region, const Stencil& stencil) {
  return patch_of(region, stencil, word_bytes, word_bytes).word;
}

/// Windows that neither overlap nor have padding are plain rows, unless a word holds several of two axes.
/// With more output channels for each window, a contraction reads the image less often.
bool suits_windows(const ir::Region& region, const Stencil& stencil) {
  constexpr std::int64_t most_channels = 3;
  const ir::Node& image = region.body[stencil.image];
  const bool fills_words = stencil.across.tap >= 0 && stencil.down.tap >= 0 &&
                           widest_word(region, stencil) >= 2 * stencil.across.step;
  Extent channels = 1;
  for (int loop = 0; loop < ir::parallel_loop_count(region); ++loop) {
    if (image.access.strides[loop] == 0) channels *= region.loops[loop].extent;
  }
  return channels.typical() <= most_channels &&
         (stencil.across.overlaps() || stencil.down.overlaps() || ir::guard_of(image) || fills_words);
}

/// The size of a block that is at most `most`, and leaves the last one as full as can be. Whole blocks need
/// no guards, which is worth somewhat smaller ones.
std::int64_t even_share(const Extent& extent, std::int64_t most) {
  if (!extent.is_fixed()) return most;
  for (std::int64_t size = most; size > most / 2; --size) {
    if (extent.is_multiple_of(size)) return size;
  }
  return ceil_div(extent.number(), ceil_div(extent.number(), most));
}

Extent height_of(const ir::Region& region, const Stencil& stencil) {
  return stencil.down.loop < 0 ? 1 : region.loops[stencil.down.loop].extent;
}

bool has_few_taps(const Stencil& stencil) {
  return stencil.across.size * stencil.down.size <= 9;
}

/// Follows the hint as far as a block can be unrolled.
Schedule with_block(const ir::Region& region, const Stencil& stencil, const Schedule& hint,
                    std::int64_t columns, std::int64_t rows) {
  constexpr std::int64_t most_terms = 2048;
  constexpr std::int64_t most_outputs = 64;
  constexpr std::int64_t most_columns = 16;
  const std::int64_t room = std::min(most_terms / (stencil.across.size * stencil.down.size), most_outputs);
  const Extent height = height_of(region, stencil);
  Schedule schedule{Skeleton::window};
  schedule.vector =
      settle(hint.vector, columns,
             std::min({room, most_columns, region.loops[stencil.across.loop].extent.typical()}));
  const std::int64_t most_rows = std::min(room / schedule.vector, height.typical());
  schedule.items = settle(hint.items, even_share(height, settle(0, rows, most_rows)), most_rows);
  schedule.stream = settle(hint.stream, 1, 2);
  return schedule;
}

Schedule serial_window_schedule(const ir::Region& region, const Stencil& stencil, const Schedule& hint) {
  constexpr std::int64_t most_columns = 128;
  constexpr std::int64_t most_rows = 64;
  const Extent& width = region.loops[stencil.across.loop].extent;
  const Extent height = height_of(region, stencil);
  const std::int64_t columns = even_share(width, width.is_fixed() ? most_columns : most_columns / 4);
  return {Skeleton::window, round_up(settle(hint.vector, columns, most_columns), serial_lanes), 1,
          settle(hint.items, even_share(height, most_rows / 2), std::min(height.typical(), most_rows))};
}

Schedule direct_window_schedule(const ir::Region& region, const Stencil& stencil, const Target& target,
                                const Schedule& hint, std::int64_t word) {
  const std::int64_t bytes = bytes_of(region.body[stencil.image].type);
  // Neighbours load neighbouring words.
  std::int64_t columns = std::min<std::int64_t>(word / std::gcd(word, stencil.across.step), 8);
  while (!region.loops[stencil.across.loop].extent.is_multiple_of(columns)) columns /= 2;

  // More rows save loads and arithmetic. Where those are cheap, fewer keep the addresses in use together.
  std::int64_t rows =
      std::min<std::int64_t>(word * bytes <= 4 && bytes < 4 ? 16 : 8, (target.takes_ptx ? 32 : 16) / columns);
  if (word * bytes == word_bytes && (has_few_taps(stencil) || stencil.down.step > 1))
    rows = std::min<std::int64_t>(rows,
                                  has_few_taps(stencil) && (bytes >= 4 || !stencil.down.overlaps()) ? 2 : 4);
  const std::int64_t vectors = ample(ir::parallel_trips(region)) / columns;
  while (rows > 1 && vectors / rows < target.compute_units * target.resident_items / 4) rows /= 2;
  Schedule schedule = with_block(region, stencil, hint, columns, rows);
  schedule.stage = 1;
  return schedule;
}

/// A group takes whole planes. Nothing if one does not fit.
std::optional<Schedule> staged_window_schedule(const ir::Region& region, const Planes& planes,
                                               const Target& target, const Schedule& hint,
                                               std::int64_t group) {
  const Stencil& stencil = planes.stencil;
  const std::int64_t width = region.loops[stencil.across.loop].extent.number();
  // Blocks of an odd width start in different banks of local memory.
  const std::int64_t columns = stencil.down.loop < 0 ? 15 : round_up(width, 7) < round_up(width, 5) ? 7 : 5;
  const bool is_light = has_few_taps(stencil) && bytes_of(region.body[stencil.image].type) >= 4;
  const std::int64_t rows = columns == 7 && is_light ? 2 : stencil.down.step > 1 ? 4 : 5;
  Schedule schedule = with_block(region, stencil, hint, columns, rows);

  std::vector<TileBlock> blocks{planes.image};
  if (planes.output) blocks.push_back(*planes.output);
  const std::int64_t room = std::min(hint.stage == 0 ? target.tile_bytes : target.local_bytes,
                                     target.local_bytes - 2 * drivers_local_bytes);
  const std::int64_t slots =
      ceil_div(width, schedule.vector) * ceil_div(height_of(region, stencil).number(), schedule.items);
  const std::int64_t most = std::min({room / row_bytes({{region}}, blocks), target.max_group / slots,
                                      region.loops[planes.loop].extent.typical()});
  schedule.lanes = settle(hint.lanes, group / slots, most);
  schedule.group =
      std::clamp<std::int64_t>(round_up(schedule.lanes * slots, target.wave), 2, target.max_group);
  schedule.stage = 2;
  // A requantization's tables take local memory too.
  return most > 0 && !ir::find_node(region, ir::Op::requantize) ? std::optional(schedule) : std::nullopt;
}

/// Rows that are not made of wide words waste most of each access, unless arithmetic takes longer anyway.
bool prefers_planes(const ir::Region& region, const Stencil& stencil, const Target& target,
                    std::int64_t word) {
  const bool fills_device =
      ample(ir::parallel_trips(region)) >= 4 * target.compute_units * target.resident_items;
  return target.stages && fills_device && stencil.across.dilation == 1 &&
         (word == 1 || (word == 2 && has_few_taps(stencil) && stencil.across.step == 1));
}

}  // namespace

std::optional<Schedule> window_schedule(const ir::Family& family, const Target& target,
                                        const Schedule& hint) {
  constexpr std::int64_t usual_group = 128;
  const ir::Region& region = family.pieces.front();
  if (hint.skeleton != Skeleton::any && hint.skeleton != Skeleton::window) return std::nullopt;
  const std::optional<Stencil> stencil = as_stencil(region);
  if (!stencil || (hint.skeleton == Skeleton::any && !suits_windows(region, *stencil))) return std::nullopt;
  const std::int64_t group =
      settle(hint.group, target.is_cpu ? 1 : std::min(usual_group, target.usual_group), target.max_group);
  if (group == 1) return serial_window_schedule(region, *stencil, hint);

  const std::int64_t word = widest_word(region, *stencil);
  const bool stages = settle(hint.stage, prefers_planes(region, *stencil, target, word) ? 2 : 1, 2) == 2;
  if (const std::optional<Planes> planes = stages ? planes_of(region, *stencil) : std::nullopt) {
    if (std::optional<Schedule> staged = staged_window_schedule(region, *planes, target, hint, group))
      return staged;
  }
  Schedule schedule = direct_window_schedule(region, *stencil, target, hint, word);
  schedule.group = group;
  return schedule;
}

}  // namespace kiln
