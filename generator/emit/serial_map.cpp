#include <fmt/format.h>

#include "generator/base/arithmetic.h"
#include "generator/emit/block.h"
#include "generator/emit/skeletons.h"
#include "generator/ir/analysis.h"

namespace kiln::emit {

std::string serial_map(Kernel& kernel, const ir::Family& family) {
  constexpr int most_to_unroll = 4;
  const Schedule& schedule = kernel.schedule();
  const Nest nest(kernel, family);
  const Scalars scalars(nest);
  const int inner = nest.loop_count() - 1;

  // A long line is cut into segments. The last takes the remainder too, so none is shorter than a vector.
  const std::int64_t segment = round_up(ceil_div(schedule.items, count_of(family.pieces)), schedule.vector);
  const auto segments = [&](const ir::Region& piece) {
    const Extent& extent = piece.loops[inner].extent;
    return larger(floor_div(extent, segment), any_of(extent));
  };
  const auto units = [&](const ir::Region& piece) {
    return ir::trip_count(piece, 0, inner) * segments(piece);
  };
  const Extent trips = ir::trip_count(family);
  Extent groups = ceil_div(trips, schedule.items);
  if (trips.is_fixed()) {
    Extent most_units = 1;
    for (const ir::Region& piece : family.pieces) most_units = larger(most_units, units(piece));
    groups = smaller(most_units, groups);
  }
  kernel.set_groups(groups);
  kernel.constant("SEGMENT", segment);

  const bool is_segmented = !family.all_pieces(
      [&](const ir::Region& piece) { return surely_below(piece.loops[inner].extent, 2 * segment); });
  std::vector<Digit> digits = nest.digits(0, inner);
  const std::string segment_count = nest.by_piece("SEGMENTS", segments);
  if (is_segmented) digits.push_back({"segment", segment_count});
  const auto share_of = [&](const ir::Region& piece) { return ceil_div(units(piece), groups); };
  const std::string share = groups.is_fixed()
                                ? nest.by_piece("SHARE", share_of)
                                : fmt::format("(({} + GROUPS - 1) / {})", nest.by_piece("UNITS", units),
                                              kernel.constant("GROUPS", groups));

  const Block scalar(scalars);
  const Block vector(scalars, {inner, inner}, schedule.vector, Placement::tolerated);
  const bool has_vectors = schedule.vector > 1;
  const bool has_scalars = !has_vectors || !has_whole_vectors(family, {inner, inner}, schedule.vector);
  return fill("serial_map",
              {{"index", kernel.index_type()},
               {"pieces", family.pieces.size() > 1 ? kernel.size("PIECES", count_of(family.pieces)) : ""},
               {"unroll_pieces", when(family.pieces.size() <= most_to_unroll)},
               {"per_piece", nest.select_pointers()},
               {"units", nest.by_piece("UNITS", units)},
               {"share", share},
               {"locate", nest.split("unit", digits)},
               {"segments", is_segmented ? segment_count : ""},
               {"extent", nest.extent(inner)},
               {"inner", Nest::index(inner)},
               {"vector_step", has_vectors ? vector.with_vectors(vector.whole_body()) : ""},
               {"scalar_step", has_scalars ? scalar.lane_by_lane(scalar.whole_body()) : ""}});
}

}  // namespace kiln::emit
