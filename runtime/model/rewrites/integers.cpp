#include <algorithm>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "runtime/model/rewrites/rewrites.h"

namespace kiln::model {
namespace {

/// A factor that is a view of dequantized 8-bit integers.
struct QuantizedFactor {
  const Node* dequantize;
  std::vector<const Node*> views;  ///< From the dequantization on.
  /// The axis of the factor that the scales run along, unless there is only one.
  std::optional<int> axis = {};
};

/// Where an axis lies after a transpose.
int moved_axis(const Node& transpose, int axis, int rank) {
  const auto* perm = transpose.attribute<Extents>("perm");
  if (perm == nullptr) return rank - 1 - axis;
  const auto is_it = [&](const Extent& from) { return (from.number() + rank) % rank == axis; };
  return static_cast<int>(std::ranges::find_if(*perm, is_it) - perm->begin());
}

std::optional<QuantizedFactor> as_quantized(const Graph& graph, ValueId id) {
  QuantizedFactor factor{graph.producer(id), {}};
  while (factor.dequantize != nullptr && factor.dequantize->is_one_of({"reshape", "transpose"})) {
    factor.views.insert(factor.views.begin(), factor.dequantize);
    factor.dequantize = graph.producer(factor.dequantize->inputs[0]);
  }
  if (factor.dequantize == nullptr || !factor.dequantize->is("dequantize")) return std::nullopt;
  const Values& operands = factor.dequantize->inputs;
  if (bytes_of(graph.dtype(operands[0])) != 1 ||
      factor.dequantize->attribute<std::int64_t>("block_size") != nullptr)
    return std::nullopt;
  if (product_of(graph.dims(operands[1])) == 1) return factor;
  const int rank = count_of(graph.dims(operands[0]));
  factor.axis = static_cast<int>((*factor.dequantize->attribute<std::int64_t>("axis") + rank) % rank);
  for (const Node* view : factor.views) {
    if (!view->is("transpose")) return std::nullopt;
    factor.axis = moved_axis(*view, *factor.axis, rank);
  }
  return factor;
}

ValueId levels_of(Graph& graph, const QuantizedFactor& factor) {
  ValueId levels = factor.dequantize->inputs[0];
  for (const Node* view : factor.views) {
    graph.join_origins(*view);
    levels = graph.apply(view->op, {levels});
  }
  graph.join_origins(*factor.dequantize);
  return levels;
}

ValueId zero_point_of(Graph& graph, const QuantizedFactor& factor) {
  const Values& operands = factor.dequantize->inputs;
  return operands.size() > 2 ? operands[2] : graph.filled({graph.dtype(operands[0])}, std::int64_t{0});
}

/// A list, shaped to broadcast along the axis that has `later` axes after it.
ValueId along_axis(Graph& graph, ValueId list, std::size_t later) {
  Extents dims(later + 1, 1);
  dims[0] = product_of(graph.dims(list));
  return graph.reshape(list, dims[0] == 1 ? Extents{} : dims);
}

void rewrite_product(Graph& graph, const Node& node) {
  const std::optional<QuantizedFactor> x = as_quantized(graph, node.inputs[0]);
  const std::optional<QuantizedFactor> w = as_quantized(graph, node.inputs[1]);
  if (!x || !w || x->axis) return;
  const bool is_conv = node.is("conv");
  const Extents& dims = graph.dims(node.inputs[1]);
  const bool scales_channels =
      !w->axis || (is_conv ? *w->axis == 0 : dims.size() > 1 && *w->axis + 1 == count_of(dims));
  // Beyond this many terms, a sum of i32 could wrap.
  constexpr std::int64_t most_terms = (std::int64_t{1} << 31) / 255 / 255;
  const Extent terms =
      is_conv ? product_of({dims.begin() + 1, dims.end()}) : graph.dims(node.inputs[0]).back();
  if (!scales_channels || surely_at_most(most_terms + 1, terms)) return;
  if (!terms.is_fixed())
    graph.conditions.push_back({most_terms - terms, "a sum of integers must not overflow", 0});

  graph.start_replacing(node);
  OpSpec op(is_conv ? "conv_integer" : "matmul_integer");
  op.values = node.op.values;
  const ValueId sums = graph.apply(
      op, {levels_of(graph, *x), levels_of(graph, *w), zero_point_of(graph, *x), zero_point_of(graph, *w)});
  const std::size_t later = is_conv ? dims.size() - 2 : 0;
  const ValueId scale = graph.apply("mul", {along_axis(graph, x->dequantize->inputs[1], 0),
                                            along_axis(graph, w->dequantize->inputs[1], later)});
  ValueId result = graph.apply("mul", {graph.cast(sums, DType::f32), scale});
  if (node.inputs.size() > 2) result = graph.apply("add", {result, along_axis(graph, node.inputs[2], later)});
  graph.replace(node.outputs[0], result);
}

}  // namespace

void multiply_in_integers(Graph& graph) {
  for (const NodeId id : graph.order) {
    if (graph.nodes[id].is_one_of({"conv", "matmul"})) rewrite_product(graph, graph.nodes[id]);
  }
  graph.tidy();
}

}  // namespace kiln::model
