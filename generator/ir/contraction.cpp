#include "generator/ir/contraction.h"

#include <algorithm>
#include <utility>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "generator/ir/edits.h"

namespace kiln::ir {
namespace {

Factor factor_of(const Region& region, NodeId value, const std::vector<bool>& in_sweep) {
  Factor factor{value, nodes_behind(region, {value})};
  const Node* node = &region.body[value];
  std::optional<NodeId> zero_point;
  if (node->op == Op::sub && node->type == DType::i32 && !in_sweep[node->operands[1]]) {
    zero_point = node->operands[1];
    node = &region.body[node->operands[0]];
  }
  if (node->op != Op::cast) return factor;
  const DType from = region.body[node->operands[0]].type;
  if (node->type == DType::f32 ? is_half(from) : is_8_bit(from)) {
    factor.narrow = node->operands[0];
    factor.zero_point = zero_point;
  }
  return factor;
}

}  // namespace

std::optional<Contraction> as_sum_of_products(const Region& region) {
  const std::optional<NodeId> sum = find_node(region, Op::reduce_sum);
  if (!sum || std::ranges::count_if(region.body, [](const Node& node) { return is_reduction(node.op); }) > 1)
    return std::nullopt;
  const Node& product = region.body[region.body[*sum].operands[0]];
  const auto uses_product = [&](const Node& node) {
    return std::ranges::count(inputs_of(node), region.body[*sum].operands[0]) > 0;
  };
  if (product.op != Op::mul || std::ranges::count_if(region.body, uses_product) > 1 ||
      (product.type != DType::f32 && product.type != DType::i32))
    return std::nullopt;

  const Family family{{region}};
  const int parallel = parallel_loop_count(region);
  const std::vector<bool> in_sweep = varying_nodes(family, parallel, count_of(region.loops));
  std::vector<NodeId> stores;
  for (NodeId id = 0; id < count_of(region.body); ++id) {
    if (region.body[id].op == Op::requantize && in_sweep[id]) return std::nullopt;
    if (region.body[id].op != Op::store) continue;
    if (in_sweep[id] || id < *sum) return std::nullopt;
    stores.push_back(id);
  }

  Contraction result{*sum,
                     factor_of(region, product.operands[0], in_sweep),
                     factor_of(region, product.operands[1], in_sweep),
                     {},
                     nodes_behind(region, stores, sum)};
  for (int loop = 0; loop < parallel; ++loop) {
    const std::vector<bool> varies = varying_nodes(family, loop, loop + 1);
    if (varies[result.rows.value] == varies[result.columns.value]) {
      result.batch.push_back(loop);
      continue;
    }
    if (varies[result.rows.value]) std::swap(result.rows, result.columns);
    result.columns.loops.push_back(loop);
  }
  return result;
}

std::optional<Contraction> as_contraction(const Region& region) {
  std::optional<Contraction> result = as_sum_of_products(region);
  if (result && result->columns.loops.empty()) result.reset();
  return result;
}

SplitSum split_sum(const Region& region, std::int64_t parts, int buffer) {
  const NodeId sum = find_node(region, Op::reduce_sum).value_or(0);
  const DType type = region.body[sum].type;
  const int parallel = parallel_loop_count(region);
  Extents strides(region.loops.size());
  for (int loop = 0; loop < parallel; ++loop) strides[loop] = trip_count(region, loop + 1, parallel);

  SplitSum split{region, region};
  split.parts.body.resize(sum + 1);
  split.parts.body.push_back({Op::store, type, "store", {sum}, {buffer, 0, strides}});
  drop_unused_nodes(split.parts);
  add_outermost_loop(split.parts, {parts});
  split.parts.body.back().access.strides[0] = parallel_trips(region);

  strides[parallel] = parallel_trips(region);
  split.total.body[region.body[sum].operands[0]] = {Op::load, type, "part", {}, {buffer, 0, strides}};
  drop_unused_nodes(split.total);
  for (int loop = parallel; loop < count_of(region.loops); ++loop)
    split.total.loops[loop].extent = loop == parallel ? parts : 1;
  return split;
}

}  // namespace kiln::ir
