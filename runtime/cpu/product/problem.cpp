#include "runtime/cpu/product/problem.h"

#include "generator/ir/analysis.h"

namespace kiln::cpu::product {
namespace {

using ir::NodeId;
using ir::Op;

/// A box must hold whole blocks of whole words, for columns that lie evenly apart.
bool note_levels(Operand& operand, const Boxes& boxes) {
  constexpr std::int64_t largest_block = 256;
  const std::optional<ir::Levels> levels =
      ir::as_levels(operand.whole, operand.whole.body.back().operands[0]);
  if (!levels || levels->block > largest_block || levels->bytes_for(levels->block) % word_bytes != 0 ||
      operand.loops.empty())
    return false;
  const ir::Node& bytes = operand.whole.body[levels->bytes];
  Boxes whole = boxes;
  whole.sizes = whole.extents;
  if (whole.flat_stride(operand.loops, strides_of(bytes)).value_or(0) <= 0) return false;
  operand.levels = levels;
  operand.main = bytes;
  operand.strides = strides_of(bytes);
  return true;
}

std::optional<Problem> as_product(const ir::Region& region) {
  // Where no factor repeats, short sums are better side by side in the compute job's lanes.
  constexpr std::int64_t long_sum = 256;
  const std::optional<ir::Contraction> product = ir::reducing_trips(region).number() >= long_sum
                                                     ? ir::as_sum_of_products(region)
                                                     : ir::as_contraction(region);
  // What only weighs a reduction's terms keeps that reduction's accuracy.
  if (!product || (region.body[product->sum].bits != ir::product_sum && product->rows.loops.empty()))
    return std::nullopt;
  Operand left(region, product->rows);
  Operand right(region, product->columns);
  const Boxes boxes(region);
  if (product->batch.empty() && !note_levels(right, boxes) && note_levels(left, boxes))
    std::swap(left, right);
  return Problem{region, product->sum, product->batch, std::move(left), std::move(right)};
}

/// Takes a small reduction of f32 whose windows slide along the innermost loop of the store.
std::optional<Problem> as_pool(ir::Region region) {
  constexpr std::int64_t largest_window = 256;
  if (ir::reducing_trips(region).number() > largest_window) return std::nullopt;
  count_without_sums(region);
  const auto is_reduction = [](const ir::Node& node) { return ir::is_reduction(node.op); };
  if (std::ranges::count_if(region.body, is_reduction) != 1) return std::nullopt;
  const auto result =
      static_cast<NodeId>(std::ranges::find_if(region.body, is_reduction) - region.body.begin());
  const ir::Node& reduction = region.body[result];
  const int parallel = ir::parallel_loop_count(region);
  const std::vector<bool> in_sweep = ir::varying_nodes({{region}}, parallel, count_of(region.loops));
  const auto stores_in_sweep = [&](NodeId id) { return region.body[id].op == Op::store && in_sweep[id]; };
  if (reduction.type != DType::f32 || (reduction.op != Op::reduce_sum && reduction.op != Op::reduce_max) ||
      std::ranges::any_of(ir::memory_nodes(region), stores_in_sweep))
    return std::nullopt;

  Operand operand(region, {reduction.operands[0]});
  const auto is_small_step = [&](int loop) {
    return operand.strides[loop] == 1 || operand.strides[loop] == 2;
  };
  if (!operand.inside || !is_small_step(parallel - 1) || !is_small_step(count_of(region.loops) - 1))
    return std::nullopt;
  const bool overlaps = operand.strides[parallel - 1] < region.loops.back().extent.number();
  if (!overlaps && !operand.is_padded() && count_of(region.loops) == parallel + 1) return std::nullopt;
  // The outermost loop that no window follows has the channels.
  const int channels = parallel > 1 && !operand.is_bounded_along(0) ? 1 : 0;
  for (int loop = channels; loop < parallel; ++loop) operand.loops.push_back(loop);
  return Problem{std::move(region), result, LoopList(channels, 0), std::nullopt, std::move(operand)};
}

}  // namespace

std::optional<Problem> as_problem(const ir::Region& given) {
  if (!ir::find_node(given, Op::reduce_sum) && !ir::find_node(given, Op::reduce_max)) return std::nullopt;
  ir::Region region = ir::normalized(given);
  // A prologue takes one more loop, and the last number stands for none.
  if (count_of(region.loops) > most_loops - 2 || !region.loops.back().reduces) return std::nullopt;
  std::optional<Problem> product = as_product(region);
  return product ? std::move(product) : as_pool(std::move(region));
}

}  // namespace kiln::cpu::product
