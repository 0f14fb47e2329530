#include "generator/ir/row_product.h"

#include <algorithm>
#include <utility>

#include "generator/base/arithmetic.h"
#include "generator/ir/analysis.h"

namespace kiln::ir {

std::optional<RowProduct> as_row_product(const Region& region) {
  const int parallel = parallel_loop_count(region);
  if (parallel == count_of(region.loops) || !trip_count(region).is_fixed() ||
      find_node(region, Op::requantize))
    return std::nullopt;
  const Family family{{region}};
  const std::vector<bool> by_output = varying_nodes(family, 0, parallel);
  const std::vector<bool> in_sweep = varying_nodes(family, parallel, count_of(region.loops));
  const auto is_streamed = [&](NodeId weight) {
    return std::ranges::all_of(nodes_behind(region, {weight}), [&](NodeId id) {
      const Node& node = region.body[id];
      return !is_reduction(node.op) &&
             (node.op != Op::load || !in_sweep[id] || node.access.strides.back() == 1);
    });
  };
  RowProduct product;
  for (NodeId id = 0; id < count_of(region.body); ++id) {
    const Node& node = region.body[id];
    if (node.op == Op::store && (in_sweep[id] || !by_output[id])) return std::nullopt;
    if (!is_reduction(node.op)) continue;
    if (node.op != Op::reduce_sum || node.type != DType::f32) return std::nullopt;
    if (!by_output[id]) {
      product.preludes.push_back(id);
      continue;
    }
    const Node& term = region.body[node.operands[0]];
    if (node.bits != product_sum || term.op != Op::mul) return std::nullopt;
    RowProduct::Sum sum{id, term.operands[0], term.operands[1]};
    if (by_output[sum.row]) std::swap(sum.row, sum.weight);
    sum.levels = as_levels(region, sum.weight);
    if (by_output[sum.row] || !in_sweep[sum.row] || !in_sweep[sum.weight] ||
        (!sum.levels && !is_streamed(sum.weight)))
      return std::nullopt;
    product.sums.push_back(sum);
  }
  return product.sums.empty() ? std::nullopt : std::optional(product);
}

}  // namespace kiln::ir
