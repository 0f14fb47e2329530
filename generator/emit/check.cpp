// Regions that only report bad indices.
#include <fmt/format.h>

#include "generator/emit/nest.h"
#include "generator/emit/scalar.h"
#include "generator/emit/skeletons.h"
#include "generator/ir/analysis.h"

namespace kiln::emit {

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
