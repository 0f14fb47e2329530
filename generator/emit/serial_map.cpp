#include <fmt/format.h>

#include "generator/base/arithmetic.h"
#include "generator/emit/block.h"
#include "generator/emit/skeletons.h"
#include "generator/emit/syntax.h"
#include "generator/ir/analysis.h"
#include "generator/ir/bounds.h"

namespace kiln::emit {
namespace {

/// Compilers turn guards and computed indices into masks and gathers, so the inside of a padded line gets a
/// loop without them. Empty if that is not most of the line.
std::string with_inside(Kernel& kernel, const ir::Family& family, const Block& anywhere) {
  const std::optional<ir::Inside> inside =
      family.pieces.size() == 1 ? ir::inside_of(family.pieces.front()) : std::nullopt;
  const int inner = count_of(family.loops()) - 1;
  if (!inside) return "";
  const std::int64_t length = inside->end[inner] - inside->first[inner];
  if (family.loops()[inner].extent == length || surely_below(2 * length, family.loops()[inner].extent))
    return "";
  std::vector<std::string> conditions;
  conditions.reserve(inner);
  for (int loop = 0; loop < inner; ++loop)
    conditions.push_back(fmt::format("{} - {} < {}", Nest::index(loop), inside->first[loop],
                                     inside->end[loop] - inside->first[loop]));
  const ir::Family settled{{inside->region}};
  const Nest nest(kernel, settled, "INSIDE_");
  const Scalars scalars(nest);
  const Block block(scalars);
  return fill("serial_inside", {{"index", kernel.index_type()},
                                {"inner", Nest::index(inner)},
                                {"line_is_inside", all_hold(conditions)},
                                {"first", fmt::to_string(inside->first[inner])},
                                {"end", fmt::to_string(inside->end[inner])},
                                {"inside_step", block.lane_by_lane(block.whole_body())},
                                {"margin_step", anywhere.lane_by_lane(anywhere.whole_body())}});
}

}  // namespace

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
               {"with_inside", with_inside(kernel, family, scalar)},
               {"vector_step", has_vectors ? vector.with_vectors(vector.whole_body()) : ""},
               {"scalar_step", has_scalars ? scalar.lane_by_lane(scalar.whole_body()) : ""}});
}

}  // namespace kiln::emit
