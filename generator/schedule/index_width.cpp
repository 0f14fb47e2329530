#include "generator/schedule/index_width.h"

#include <algorithm>
#include <numeric>

#include "generator/ir/analysis.h"
#include "generator/schedule/geometry.h"

namespace kiln {
namespace {

/// The counts and the addresses that the family's indices reach, at the most.
void add_bounds(const ir::Family& family, bool is_contraction, Extents& bounds) {
  const auto add = [&bounds](const Extent& bound) {
    if (std::ranges::any_of(bounds, [&](const Extent& other) { return surely_at_most(bound, other); }))
      return;
    std::erase_if(bounds, [&](const Extent& other) { return surely_at_most(other, bound); });
    bounds.push_back(bound);
  };
  add(is_contraction ? ir::reducing_trips(family.pieces.front()) : ir::trip_count(family));
  add(ir::parallel_trips(family));
  for (const ir::Region& piece : family.pieces) {
    if (ir::is_reduction(piece) && !piece.loops.back().extent.is_fixed())
      add(edge_steps(piece, most_vector_lanes));
    for (const ir::NodeId id : ir::memory_nodes(piece))
      add(positive_part(ir::address_range(piece, id).highest + 1));
  }
}

}  // namespace

bool is_surely_narrow(const ir::Region& algorithm) {
  constexpr std::int64_t far = 1 << 30;
  return std::ranges::all_of(algorithm.loops,
                             [](const ir::Loop& loop) { return surely_below(loop.extent, far); }) &&
         std::ranges::all_of(ir::memory_nodes(algorithm), [&](ir::NodeId id) {
           return surely_below(ir::address_range(algorithm, id).highest, far);
         });
}

Extent needs_wide_indices(const Pass& pass) {
  if (pass.is_wide) return *pass.is_wide ? 1 : 0;
  // A serial loop's addresses are strength-reduced only if its index cannot wrap.
  if (pass.schedule.is_serial()) return 1;
  Extents bounds;
  if (pass.family) add_bounds(*pass.family, pass.schedule.skeleton == Skeleton::contraction, bounds);
  for (const ir::Family& rider : pass.riders) add_bounds(rider, false, bounds);
  for (const ir::Family& check : pass.checks) add_bounds(check, false, bounds);
  // Half the range is left for grids that overshoot.
  constexpr std::int64_t highest = (std::int64_t{1} << 31) - 1;
  return any_of(excess(std::accumulate(bounds.begin(), bounds.end(), Extent()) - highest));
}

}  // namespace kiln
