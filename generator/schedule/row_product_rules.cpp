// The rule for one row times matrices, on a GPU.
#include <algorithm>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "generator/ir/row_product.h"
#include "generator/schedule/geometry.h"
#include "generator/schedule/rules.h"

namespace kiln {
namespace {

std::int64_t widest_load(const ir::Region& region, ir::NodeId factor) {
  std::int64_t bytes = 1;
  for (const ir::NodeId id : ir::nodes_behind(region, {factor})) {
    const ir::Node& node = region.body[id];
    if (node.op == ir::Op::load && node.access.strides.back() != 0)
      bytes = std::max<std::int64_t>(bytes, bytes_of(node.type));
  }
  return bytes;
}

/// A vector of levels is an aligned word within one block.
bool takes_vectors(const ir::Family& family, const ir::RowProduct& product, std::int64_t vector) {
  const ir::Region& region = family.pieces.front();
  const Line depth{ir::parallel_loop_count(region), count_of(region.loops) - 1};
  return ir::reducing_trips(region).is_multiple_of(vector) &&
         std::ranges::all_of(product.sums, [&](const ir::RowProduct::Sum& sum) {
           if (!sum.levels) return true;
           const std::int64_t bytes = sum.levels->bytes_for(vector);
           return bytes >= 4 && sum.levels->block % vector == 0 &&
                  is_aligned(family, sum.levels->bytes, depth, bytes);
         });
}

}  // namespace

std::optional<Schedule> row_product_schedule(const ir::Family& family, const Target& target,
                                             const Schedule& hint) {
  const bool is_asked_for = hint.skeleton == Skeleton::row_product;
  if (!is_asked_for && (hint.skeleton != Skeleton::any || target.is_cpu)) return std::nullopt;
  const ir::Region& region = family.pieces.front();
  const std::optional<ir::RowProduct> product = ir::as_row_product(region);
  if (!product || family.pieces.size() > 1) return std::nullopt;
  const ir::RowProduct::Sum& first = product->sums.front();
  // The reduce skeleton streams one plain matrix as fast.
  if (!is_asked_for && !first.levels && product->sums.size() + product->preludes.size() == 1)
    return std::nullopt;

  const std::int64_t usual_vector = first.levels ? 2 * word_bytes / widest_load(region, first.row)
                                                 : word_bytes / widest_load(region, first.weight);
  Schedule schedule{Skeleton::row_product, floor_pow2(settle(hint.vector, usual_vector, most_vector_lanes))};
  while (schedule.vector > 1 && !takes_vectors(family, *product, schedule.vector)) schedule.vector /= 2;
  const std::int64_t joined = count_of(product->sums) + count_of(product->preludes);
  const std::int64_t room = (target.local_bytes - drivers_local_bytes) / (4 * joined);
  const std::int64_t most_group = floor_pow2(std::min(target.max_group, room));
  if (schedule.vector == 1 || most_group == 1 || hint.is_serial()) return std::nullopt;

  // Outputs of one work-item share its loads of the row, as long as enough work-items are left.
  const std::int64_t steps = ir::reducing_trips(region).number() / schedule.vector;
  const std::int64_t outputs = ir::parallel_trips(region).number();
  std::int64_t lanes = std::min(ceil_pow2(steps), warp);
  const std::int64_t sums = count_of(product->sums);
  std::int64_t items = first.levels && sums > 1 ? 2 : 4;
  while (2 * lanes * outputs < items * target.compute_units * target.resident_items) {
    if (steps > 4 * lanes && lanes < target.usual_group) {
      lanes *= 2;
    } else if (items > 1) {
      items /= 2;
    } else {
      break;
    }
  }
  schedule.lanes = floor_pow2(settle(hint.lanes, lanes, most_group));
  schedule.group = std::max<std::int64_t>(
      {floor_pow2(settle(hint.group, target.usual_group / 2, most_group)), schedule.lanes, 2});
  schedule.items =
      settle(hint.items, items, std::min<std::int64_t>({schedule.lanes, room / schedule.group, 8}));
  // NVIDIA's compiler gets addresses wrong that divide the counter of an unrolled loop.
  const std::int64_t inner =
      ir::trip_count(region, ir::parallel_loop_count(region) + 1, count_of(region.loops)).number();
  const bool divides_turns = inner > schedule.lanes * schedule.vector;
  schedule.depth =
      settle(hint.depth, (first.levels ? 16 : 8) / (schedule.items * sums), divides_turns ? 1 : 16);
  schedule.shuffle = shuffle_choice(schedule, target, hint);
  schedule.images = images_choice(target, hint);
  return schedule;
}

}  // namespace kiln
