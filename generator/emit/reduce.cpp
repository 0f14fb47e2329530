// The skeleton for regions with reductions. LANES work-items share an output, and vectors run along the rows
// that are reduced, or else across outputs.
#include <fmt/format.h>

#include "generator/emit/skeletons.h"
#include "generator/emit/sweeps.h"
#include "generator/ir/analysis.h"

namespace kiln::emit {
namespace {

/// A held row of a named length takes as few lanes as can hold it. This defines LANES and PER_GROUP for the
/// kernel, and returns the same count of rows a group for the grid.
Extent share_by_length(Kernel& kernel, const Extent& steps) {
  const Schedule& schedule = kernel.schedule();
  // Fewer lanes than these would store too little together.
  constexpr std::int64_t elements_together = 16;
  const std::int64_t least =
      std::min(schedule.group, std::max<std::int64_t>(elements_together / schedule.vector, 2));
  kernel.add_prologue(
      fmt::format("const uint LANES = 1u << (32 - clz((uint)({} - 1) / ITEMS | {}u));\nconst uint PER_GROUP "
                  "= GROUP / LANES;\n",
                  kernel.constant("STEPS", steps), least - 1));
  Extent per_group = schedule.group / least;
  for (std::int64_t lanes = least; lanes < schedule.group; lanes *= 2)
    per_group -= any_of(excess(steps - lanes * schedule.items)) * (schedule.group / lanes / 2);
  return per_group;
}

}  // namespace

std::string reduce(Kernel& kernel, const ir::Family& family) {
  const Schedule& schedule = kernel.schedule();
  const Nest nest(kernel, family);
  const Scalars scalars(nest);
  const int parallel = ir::parallel_loop_count(nest.region());
  const int loop = ir::dense_loop(nest.region());
  const Extent& extent = nest.region().loops[loop].extent;
  const bool in_vectors = loop < parallel && schedule.vector > 1;
  const Extent vectors = ceil_div(extent, schedule.vector);
  const Extent outputs = nest.trips_with(0, parallel, loop, vectors);

  const bool has_named_lanes = schedule.holds() && !ir::reducing_trips(nest.region()).is_fixed();
  const std::int64_t together = schedule.is_serial() ? schedule.items : schedule.group / schedule.lanes;
  const bool overshoots = has_named_lanes || !(schedule.is_serial() || outputs.is_multiple_of(together));
  // On a GPU, a last, partial vector of outputs moves back to overlap the one before.
  const bool moves_back = in_vectors && !schedule.is_serial() && !extent.is_multiple_of(schedule.vector);
  Sweeps sweeps(scalars, {loop, schedule.vector, schedule.lanes, schedule.holds(), schedule.items,
                          overshoots ? "wanted < OUTPUTS" : "", moves_back ? "from" : "0"});
  if (has_named_lanes) {
    kernel.set_groups(ceil_div(outputs, share_by_length(kernel, sweeps.steps())));
  } else {
    kernel.size("LANES", schedule.lanes);
    kernel.size("PER_GROUP", together);
    kernel.set_groups(ceil_div(outputs, together));
  }
  kernel.constant("OUTPUTS", outputs);
  kernel.size("SPACING", loop < parallel ? together : 1);

  std::vector<Digit> digits = nest.digits(0, parallel);
  if (in_vectors) digits.back() = {"vector", kernel.constant("VECTORS", vectors)};
  return fill("reduce", {{"index", kernel.index_type()},
                         {"serial", when(schedule.is_serial())},
                         {"along_rows", when(loop >= parallel)},
                         {"output", overshoots ? "min(wanted, OUTPUTS - 1)" : "wanted"},
                         {"locate", nest.split("output", digits)},
                         {"extent", in_vectors ? nest.extent(loop) : ""},
                         {"moves_back", when(moves_back)},
                         {"body", sweeps.code()}});
}

}  // namespace kiln::emit
