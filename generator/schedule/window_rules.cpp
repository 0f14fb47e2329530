// Rules for the window skeleton, in which a work-item keeps `items` rows of `vector` outputs.

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "generator/schedule/geometry.h"
#include "generator/schedule/rules.h"
#include "generator/schedule/stencil.h"

namespace kiln {
namespace {

/// Windows that neither overlap nor have padding are plain rows. With more output channels for each window, a
/// contraction reads the image less often.
bool suits_windows(const ir::Region& region, const Stencil& stencil) {
  constexpr std::int64_t most_channels = 3;
  const ir::Node& image = region.body[stencil.image];
  Extent channels = 1;
  for (int loop = 0; loop < ir::parallel_loop_count(region); ++loop) {
    if (image.access.strides[loop] == 0) channels *= region.loops[loop].extent;
  }
  return channels.typical() <= most_channels &&
         (stencil.across.overlaps() || stencil.down.overlaps() || ir::guard_of(image));
}

/// The size of a block that is at most `most`, and leaves the last one as full as can be.
std::int64_t even_share(const Extent& extent, std::int64_t most) {
  return extent.is_fixed() ? ceil_div(extent.number(), ceil_div(extent.number(), most)) : most;
}

Schedule serial_window_schedule(const Extent& width, const Extent& height, const Schedule& hint) {
  constexpr std::int64_t most_columns = 128;
  constexpr std::int64_t most_rows = 64;
  const std::int64_t columns = even_share(width, width.is_fixed() ? most_columns : most_columns / 4);
  return {Skeleton::window, round_up(settle(hint.vector, columns, most_columns), serial_lanes), 1,
          settle(hint.items, even_share(height, most_rows / 2), std::min(height.typical(), most_rows))};
}

}  // namespace

std::optional<Schedule> window_schedule(const ir::Family& family, const Target& target,
                                        const Schedule& hint) {
  const ir::Region& region = family.pieces.front();
  if (hint.skeleton != Skeleton::any && hint.skeleton != Skeleton::window) return std::nullopt;
  const std::optional<Stencil> stencil = as_stencil(region);
  if (!stencil || (hint.skeleton == Skeleton::any && !suits_windows(region, *stencil))) return std::nullopt;
  const Extent& width = region.loops[stencil->across.loop].extent;
  const Extent height = stencil->down.loop < 0 ? 1 : region.loops[stencil->down.loop].extent;
  const std::int64_t group = settle(hint.group, target.is_cpu ? 1 : 128, target.max_group);
  if (group == 1) return serial_window_schedule(width, height, hint);

  // The block is unrolled, which sets how large it may be.
  constexpr std::int64_t most_terms = 2048;
  constexpr std::int64_t most_outputs = 64;
  const std::int64_t taps = stencil->across.size * stencil->down.size;
  const std::int64_t room = std::min(most_terms / taps, most_outputs);
  const std::int64_t bytes = bytes_of(region.body[stencil->image].type);
  const std::int64_t word = patch_of(region, *stencil, word_bytes, word_bytes / bytes).word;
  const std::int64_t vector =
      settle(hint.vector, std::min<std::int64_t>(word, 8), std::min({room, word_bytes, width.typical()}));
  std::int64_t rows = std::min<std::int64_t>(8, (target.takes_ptx ? 32 : 16) / vector);
  const std::int64_t vectors = ample(ir::parallel_trips(region)) / vector;
  while (rows > 1 && vectors / rows < target.compute_units * target.resident_items / 4) rows /= 2;
  rows = even_share(height, std::clamp<std::int64_t>(room / vector, 1, std::max<std::int64_t>(rows, 1)));
  Schedule schedule{Skeleton::window, vector, group,
                    settle(hint.items, rows, std::min(room / vector, height.typical()))};
  schedule.stream = settle(hint.stream, 1, 2);
  return schedule;
}

}  // namespace kiln
