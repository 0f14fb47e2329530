#include "generator/emit/algorithm.h"

#include <fmt/format.h>

#include "generator/base/arithmetic.h"
#include "generator/emit/skeletons.h"
#include "generator/emit/syntax.h"
#include "generator/ir/analysis.h"

namespace kiln::emit {
namespace {

std::string combined(const AlgorithmParts& parts, const std::string& older, const std::string& newer) {
  const ir::Op op = parts.region.combines_by();
  return op == ir::Op::select ? newer : parts.scalars.binary(op, parts.type(), older, newer);
}

std::string scan(Kernel& kernel, const ir::Family& family) {
  using ir::Scan;
  AlgorithmParts parts(kernel, family, {{"outer", "OUTER"}, {"element", "LENGTH"}, {"inner", "INNER"}},
                       {"x"});
  const Schedule& schedule = kernel.schedule();
  const Extent lines = parts.extent(Scan::outer) * parts.extent(Scan::inner);
  kernel.set_groups(ceil_div(lines, schedule.group / schedule.lanes) * any_of(parts.extent(Scan::element)));
  parts.values["together"] = when(schedule.lanes > 1);
  parts.values["identity"] = parts.region.combines_by() == ir::Op::mul ? "1"
                             : parts.type() == DType::f32              ? "-0.0f"
                                                                       : "0";
  parts.values["combined"] = combined(parts, "so_far", "next");
  return fill("scan", parts.values);
}

std::string sort(Kernel& kernel, const ir::Family& family) {
  using ir::Sort;
  AlgorithmParts parts(
      kernel, family,
      {{"outer", "OUTER"}, {"element", "LENGTH"}, {"inner", "INNER"}, {"half_of_result", "HALVES"}},
      {"key", "wanted"});
  kernel.set_groups(parts.extent(Sort::outer) * parts.extent(Sort::inner) *
                    any_of(parts.extent(Sort::element)));
  parts.values["key_type"] = cl_type(parts.region.operand(Sort::keys).type);
  return fill("sort", parts.values);
}

std::string scatter(Kernel& kernel, const ir::Family& family) {
  using ir::Scatter;
  AlgorithmParts parts(kernel, family,
                       {{"outer", "OUTER"}, {"row", "ROWS"}, {"inner", "INNER"}, {"update", "UPDATES"}},
                       {"data", "place", "value"});
  const Extent lines = parts.extent(Scatter::outer) * parts.extent(Scatter::inner);
  const Extent owners = smaller(parts.extent(Scatter::row),
                                floor_div(kernel.schedule().items - 1, lines + 1 - any_of(lines)) + 1);
  kernel.constant("OWNERS", owners);
  kernel.set_groups(ceil_div(lines * owners, kernel.schedule().group));
  parts.values["combined"] = combined(parts, "older", "newer");
  return fill("scatter", parts.values);
}

std::string suppress(Kernel& kernel, const ir::Family& family) {
  AlgorithmParts parts(kernel, family, {{"list", "LISTS"}, {"box", "BOXES"}},
                       {"top", "left", "bottom", "right", "is_candidate", "limit", "threshold"});
  kernel.set_groups(parts.extent(ir::Suppress::list) * any_of(parts.extent(ir::Suppress::box)));
  parts.values["quotient"] = parts.scalars.helper("real_quotient");
  return fill("suppress", parts.values);
}

}  // namespace

AlgorithmParts::AlgorithmParts(Kernel& owner, const ir::Family& family, const std::vector<LoopNames>& loops,
                               const std::vector<std::string>& operands)
    : kernel(owner),
      schedule(owner.schedule()),
      nest(owner, family),
      scalars(nest),
      region{family.pieces.front()} {
  for (int loop = 0; loop < count_of(loops); ++loop) {
    indices_[Nest::index(loop)] = loops[loop].first;
    kernel.constant(loops[loop].second, extent(loop));
  }
  for (int position = 0; position < count_of(operands); ++position)
    values[operands[position]] = renamed(scalars.expression(region.node().operands[position]), indices_);
  values["index"] = kernel.index_type();
  values["type"] = Scalars::type(type());
  values["stored"] = cl_type(type());
  values["result"] = element(ir::last_node(region.region));
}

std::string algorithm(Kernel& kernel, const ir::Family& family) {
  switch (ir::AlgorithmRegion{family.pieces.front()}.algorithm()) {
    case ir::Algorithm::attention: return attention(kernel, family);
    case ir::Algorithm::scan: return scan(kernel, family);
    case ir::Algorithm::sort: return sort(kernel, family);
    case ir::Algorithm::scatter: return scatter(kernel, family);
    case ir::Algorithm::suppress: break;
  }
  return suppress(kernel, family);
}

}  // namespace kiln::emit
