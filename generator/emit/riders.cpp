// Regions that ride in another's kernel: small ones, and those that only report bad indices.
#include <fmt/format.h>

#include "generator/emit/block.h"
#include "generator/emit/skeletons.h"
#include "generator/ir/analysis.h"

namespace kiln::emit {

std::string rider(Kernel& kernel, const ir::Family& family, int number) {
  const Nest nest(kernel, family, fmt::format("RIDER{}_", number));
  const Scalars scalars(nest);
  const Block block(scalars);
  const Extent first = kernel.groups();
  const Extent count = ir::trip_count(family);
  kernel.set_groups(first + ceil_div(count, kernel.schedule().group));
  return fill("rider", {{"index", kernel.index_type()},
                        {"first", to_string(first)},
                        {"count", to_string(count)},
                        {"body", nest.split("ridden", nest.digits(0, nest.loop_count())) +
                                     block.lane_by_lane(block.whole_body())}});
}

std::string check(Kernel& kernel, const ir::Family& family, int number) {
  const std::string prefix = fmt::format("CHECK{}_", number);
  const Nest nest(kernel, family, prefix);
  const Scalars scalars(nest);
  std::string body = nest.split("checked", nest.digits(0, nest.loop_count()));
  const ir::NodeId report = ir::last_node(nest.region());
  for (ir::NodeId id = 0; id < report; ++id) body += scalars.declare(id, scalars.expression(id));
  const Extent count = ir::trip_count(family);
  // A count of turns that only the launch knows would cost each work-item a division.
  const std::string turns =
      count.is_fixed() && kernel.groups().is_fixed()
          ? kernel.constant(prefix + "TURNS", ceil_div(count, kernel.groups() * kernel.schedule().group))
          : "";
  return fill("check", {{"index", kernel.index_type()},
                        {"count", kernel.constant(prefix + "COUNT", count)},
                        {"turns", turns},
                        {"body", body + scalars.report(report)}});
}

}  // namespace kiln::emit
