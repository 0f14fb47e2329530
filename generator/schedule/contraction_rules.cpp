// The tiles of a contraction: the cheapest by a cost model, among those that fit the device.
#include <algorithm>
#include <limits>

#include "generator/base/arithmetic.h"
#include "generator/ir/analysis.h"
#include "generator/schedule/contraction_cost.h"
#include "generator/schedule/rules.h"

namespace kiln {
namespace {

using Numbers = std::vector<std::int64_t>;

/// The hinted number alone, or else the usual ones up to the first that reaches `enough`.
Numbers choices(std::int64_t hinted, Numbers usual,
                std::int64_t enough = std::numeric_limits<std::int64_t>::max()) {
  constexpr std::int64_t largest = 1024;
  if (hinted > 0) return {std::min(hinted, largest)};
  const auto last = std::ranges::lower_bound(usual, enough);
  if (last != usual.end()) usual.erase(last + 1, usual.end());
  return usual;
}

/// The narrowest that the target and the factors allow, unless the hint asks for another that they do.
BlockProduct product_for(const ProductShape& shape, const Target& target, const Schedule& hint) {
  std::vector<BlockProduct> possible;
  if (target.has_tensor_cores && shape.narrow_bytes > 0 && !hint.is_direct())
    possible.push_back(BlockProduct::tensor_cores);
  if (target.has(Feature::dot_products) && shape.narrow_bytes == 1 && shape.depth.is_multiple_of(dot_terms))
    possible.push_back(BlockProduct::dot);
  if (target.has(Feature::half) && shape.allows_half_arithmetic) possible.push_back(BlockProduct::half);
  possible.push_back(BlockProduct::portable);
  return std::ranges::count(possible, hint.product) > 0 ? hint.product : possible.front();
}

class TileSearch {
 public:
  TileSearch(const ProductShape& shape, const ProductSize& size, const Target& target, const Schedule& hint,
             std::int64_t most_parts)
      : shape_(shape), size_(size), target_(target), hint_(hint), most_parts_(most_parts) {}

  std::optional<Schedule> best() && {
    Schedule schedule{.skeleton = Skeleton::contraction,
                      .product = product_for(shape_, target_, hint_),
                      .images = images_choice(target_, hint_)};
    const bool has_tensor_cores = schedule.product == BlockProduct::tensor_cores;
    const Numbers sides =
        has_tensor_cores ? Numbers{16, 32, 64, 128, 256} : Numbers{1, 2, 4, 8, 16, 32, 48, 64, 96, 128, 256};
    for (const std::int64_t rows : choices(hint_.rows, sides, size_.rows)) {
      for (const std::int64_t columns : choices(hint_.columns, sides, size_.columns)) {
        // Each load should serve several products.
        if ((hint_.rows == 0 && rows < std::min<std::int64_t>(size_.rows, 8)) ||
            (hint_.columns == 0 && columns < std::min<std::int64_t>(size_.columns, 8)))
          continue;
        schedule.rows = rows;
        schedule.columns = columns;
        try_blocks(schedule);
      }
    }
    return best_;
  }

 private:
  void try_blocks(Schedule schedule) {
    const auto blocks = [&](std::int64_t hinted, std::int64_t side) {
      if (schedule.product == BlockProduct::tensor_cores) return choices(hinted, {2, 4, 8, 16});
      return choices(hinted, side % 3 == 0 ? Numbers{6, 12} : side < 4 ? Numbers{side} : Numbers{4, 8, 16});
    };
    // A hint may ask for more than the rules would dare.
    const std::int64_t most_sums = hint_.block_rows + hint_.block_columns > 0 ? 128 : target_.most_sums;
    for (const std::int64_t rows : blocks(hint_.block_rows, schedule.rows)) {
      for (const std::int64_t columns : blocks(hint_.block_columns, schedule.columns)) {
        if (rows * columns > most_sums || rows > schedule.rows || columns > schedule.columns) continue;
        schedule.block_rows = rows;
        schedule.block_columns = columns;
        // The work-items of a sub-group must have the same rows.
        const bool may_broadcast = target_.has(Feature::sub_groups) &&
                                   schedule.product != BlockProduct::tensor_cores &&
                                   schedule.columns / columns % target_.sub_group == 0;
        schedule.shuffle = may_broadcast ? settle(hint_.shuffle, target_.prefers_broadcasts ? 2 : 1, 2) : 0;
        try_depths(schedule);
      }
    }
  }

  void try_depths(Schedule schedule) {
    constexpr std::int64_t most_unrolled = 4096;
    const bool has_tensor_cores = schedule.product == BlockProduct::tensor_cores;
    Numbers depths;
    const std::int64_t unit = has_tensor_cores ? 32 / shape_.narrow_bytes
                              : shape_.window > 1 && schedule.product != BlockProduct::dot ? shape_.window
                                                                                           : 4;
    for (std::int64_t depth = unit; depth <= 1024; depth *= 2) depths.push_back(depth);
    for (const std::int64_t slices : choices(hint_.slices, {1, 2, 4, 8, 16, 32, 64, 128})) {
      schedule.slices = slices;
      schedule.group = workers_of(schedule);
      const bool is_spelled_out = hint_.rows > 0 && hint_.columns > 0;
      const std::int64_t most_group =
          is_spelled_out ? target_.max_group : std::min(target_.max_group, 2 * target_.usual_group);
      if (hint_.group > 0 && schedule.group != hint_.group) continue;
      if (schedule.group > most_group ||
          schedule.group < (is_spelled_out ? 2 : std::min(target_.wave, most_group)))
        continue;
      for (const std::int64_t depth : choices(hint_.depth, depths, std::max(size_.depth, slices * unit))) {
        schedule.depth = depth;
        const std::int64_t products = depth / slices * schedule.block_rows * schedule.block_columns;
        if (is_consistent(shape_, schedule) && products <= most_unrolled * (has_tensor_cores ? 4 : 1))
          try_buffers(schedule);
      }
    }
  }

  void try_buffers(Schedule schedule) {
    constexpr std::int64_t most_items = 64;
    const bool may_be_async =
        target_.has_tensor_cores && hint_.loads != TileLoads::registers &&
        schedule.product != BlockProduct::dot &&
        (hint_.loads == TileLoads::async || schedule.product == BlockProduct::tensor_cores);
    for (const std::int64_t buffers :
         choices(hint_.buffers, may_be_async ? Numbers{2, 3, 4} : Numbers{1, 2})) {
      schedule.buffers = buffers;
      schedule.loads = may_be_async && buffers > 1 ? TileLoads::async : TileLoads::registers;
      const Tiling tiling(shape_, schedule);
      if (tiling.local_bytes > target_.local_bytes - (target_.takes_ptx ? 0 : drivers_local_bytes) ||
          tiling.rows.spread(schedule).items() + tiling.columns.spread(schedule).items() > most_items)
        continue;
      const std::int64_t groups =
          size_.batch * ceil_div(size_.rows, schedule.rows) * ceil_div(size_.columns, schedule.columns);
      const std::int64_t steps = ceil_div(size_.depth, schedule.depth);
      Numbers parts{1};
      // The parts give each compute unit one, two or four groups.
      for (const std::int64_t each : {1, 2, 4}) {
        const std::int64_t wanted = std::min({each * target_.compute_units / groups, steps, most_parts_});
        if (wanted > parts.back()) parts.push_back(ceil_div(steps, ceil_div(steps, wanted)));
      }
      for (const std::int64_t count : choices(std::min(hint_.parts, most_parts_), parts)) {
        schedule.parts = count;
        const double cycles = estimate_cycles(shape_, size_, schedule, tiling, target_);
        if (best_ && cycles >= least_cycles_) continue;
        least_cycles_ = cycles;
        best_ = schedule;
      }
    }
  }

  const ProductShape& shape_;
  const ProductSize& size_;
  const Target& target_;
  const Schedule& hint_;
  std::int64_t most_parts_;
  std::optional<Schedule> best_;
  double least_cycles_ = 0;
};

/// Tiles that fit a core's second-level cache, and a block of 12 vectors, or more where they are short.
Schedule serial_tiles(const ProductShape& shape, const ProductSize& size, const Target& target,
                      const Schedule& hint) {
  constexpr std::int64_t lanes = 16;
  // Equal tiles waste the least on the last.
  const auto even_tile = [](std::int64_t hinted, std::int64_t extent, std::int64_t usual,
                            std::int64_t multiple) {
    return round_up(settle(hinted, ceil_div(extent, ceil_div(extent, usual)), 2 * usual), multiple);
  };
  Schedule schedule{.skeleton = Skeleton::contraction, .group = 1, .slices = 1, .parts = 1, .buffers = 1};
  schedule.block_rows = settle(hint.block_rows, ceil_div(size.rows, ceil_div(size.rows, 6)), 16);
  schedule.block_columns =
      round_up(settle(hint.block_columns, std::min(2 * target.float_lanes, size.columns), 4 * lanes), lanes);
  schedule.rows = even_tile(hint.rows, size.rows, 192, schedule.block_rows);
  schedule.columns = even_tile(hint.columns, size.columns, 128, schedule.block_columns);
  schedule.depth = even_tile(hint.depth, size.depth, 128, shape.window > 1 ? shape.window : 8);
  return schedule;
}

/// Finding a window's addresses or unpacking a weight takes more than a small block's products, so a group
/// shares that work.
bool loads_directly(const ProductShape& shape, const Target& target, const Schedule& hint) {
  const auto is_cheap = [](const FactorAccess& access) {
    return access.window == 1 && (access.is_plain || access.is_plain_when_narrow);
  };
  if (!target.has(Feature::direct_loads)) return false;
  if (hint.loads != TileLoads::any) return hint.is_direct();
  return target.prefers_direct_loads && is_cheap(shape.row_access) && is_cheap(shape.column_access);
}

/// A work-item takes a word of each row's depth in a step. Its block shrinks until the device has enough
/// work.
std::optional<Schedule> direct_tiles(const ProductShape& shape, const ProductSize& size, const Target& target,
                                     Schedule hint, std::int64_t most_parts) {
  constexpr std::int64_t longest_side = 16;
  constexpr std::int64_t least_steps = 16;
  hint.loads = TileLoads::direct;
  Schedule schedule{.skeleton = Skeleton::contraction,
                    .slices = 1,
                    .buffers = 1,
                    .product = product_for(shape, target, hint),
                    .loads = TileLoads::direct,
                    .images = images_choice(target, hint)};
  const std::int64_t bytes = has_narrow_tiles(schedule) ? shape.narrow_bytes : sum_bytes;
  schedule.depth = settle(hint.depth, word_bytes / bytes, most_half_terms);
  const std::int64_t enough = target.compute_units * target.resident_items / 4;
  const auto blocks = [&](std::int64_t rows, std::int64_t columns) {
    return size.batch * ceil_div(size.rows, rows) * ceil_div(size.columns, columns);
  };
  std::int64_t rows =
      std::min(floor_pow2(std::min<std::int64_t>(target.most_sums / 4, 8)), ceil_pow2(size.rows));
  while (rows > 4 && blocks(rows, 4) < enough) rows /= 2;
  schedule.block_rows = settle(hint.block_rows, rows, longest_side);
  schedule.block_columns = settle(hint.block_columns, 4, longest_side);

  // Neighbours in a row or a column of the group find each other's loads in the cache.
  const std::int64_t group =
      floor_pow2(settle(hint.group, std::min<std::int64_t>(target.usual_group, 128), target.max_group));
  const std::int64_t down =
      settle(hint.rows / schedule.block_rows,
             std::min(group / 16, floor_pow2(ceil_div(size.rows, schedule.block_rows))), group);
  const std::int64_t across =
      settle(hint.columns / schedule.block_columns, group / down, target.max_group / down);
  schedule.rows = down * schedule.block_rows;
  schedule.columns = across * schedule.block_columns;
  schedule.group = down * across;
  const std::int64_t steps = ceil_div(size.depth, schedule.depth);
  schedule.parts = settle(
      hint.parts, std::min(enough / blocks(schedule.block_rows, schedule.block_columns), steps / least_steps),
      most_parts);
  return schedule.group > 1 && is_consistent(shape, schedule) ? std::optional(schedule) : std::nullopt;
}

/// The size at which there are about `outputs` results, if names allow that. A named side has at least
/// `side`.
ProductSize size_near(const ProductShape& shape, std::int64_t outputs, std::int64_t side) {
  constexpr std::int64_t largest = 1 << 20;
  const Extent results = shape.batch * shape.rows * shape.columns;
  std::int64_t each = 1;
  while (each < largest && results.typical(2 * each) <= outputs) each *= 2;
  const auto at = [&](const Extent& extent, std::int64_t least) {
    return std::clamp<std::int64_t>(extent.typical(each), extent.is_fixed() ? 1 : least, largest);
  };
  return {at(shape.batch, 1), at(shape.rows, side), at(shape.columns, side), at(shape.depth, 512)};
}

bool gains_from_tiles(const ir::Family& family, const ProductShape& shape, const ProductSize& size,
                      const Target& target, bool is_serial) {
  constexpr std::int64_t long_sum = 8192;
  constexpr std::int64_t short_sum = 256;
  const bool is_product = family.body()[shape.contraction.sum].bits == ir::product_sum;
  const std::int64_t reuse = std::min(size.rows, size.columns);
  if (reuse > 1 || !is_product || is_serial) return reuse >= (is_product ? 2 : 4);
  // With one row nothing is used twice. A reduction streams rows as well, but cannot share a sum among
  // groups.
  const bool reads_columns = !shape.column_access.is_dense_in_depth && size.rows == 1;
  // Only tensor cores make staging one row cheaper than a reduction down the columns.
  if (reads_columns && target.has_tensor_cores && shape.narrow_bytes > 0) return size.depth >= short_sum;
  const std::int64_t groups = ir::parallel_trips(family).typical(1) / (reads_columns ? warp : 1);
  return 2 * groups < target.compute_units &&
         shape.depth.typical() >= (reads_columns ? long_sum / 4 : long_sum);
}

std::optional<Schedule> search_tiles(const ProductShape& shape, const ProductSize& size, const Target& target,
                                     const Schedule& hint, std::int64_t most_outputs) {
  // The sums of the parts take no more than 16 MiB.
  const std::int64_t most_parts = std::max<std::int64_t>((4 << 20) / most_outputs, 1);
  for (const Schedule& wanted : {hint, Schedule{}, Schedule{.product = BlockProduct::portable}}) {
    const std::optional<Schedule> found = loads_directly(shape, target, wanted)
                                              ? direct_tiles(shape, size, target, wanted, most_parts)
                                              : TileSearch(shape, size, target, wanted, most_parts).best();
    if (found) return found;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Schedule> contraction_schedule(const ir::Family& family, const Target& target,
                                             const Schedule& hint) {
  const bool is_asked_for = hint.skeleton == Skeleton::contraction;
  std::optional<ir::Contraction> contraction = ir::as_sum_of_products(family.pieces.front());
  if (!contraction || (hint.skeleton != Skeleton::any && !is_asked_for)) return std::nullopt;
  const ProductShape shape(family, std::move(*contraction));
  const ProductSize size = size_near(shape, target.compute_units << 17, 1024);
  const bool is_serial = runs_serially(target, hint);
  if (!is_asked_for && !gains_from_tiles(family, shape, size, target, is_serial)) return std::nullopt;
  if (is_serial) return serial_tiles(shape, size, target, hint);
  return search_tiles(shape, size, target, hint, ample(ir::parallel_trips(family)));
}

std::vector<SmallProduct> small_product_schedules(const ir::Family& family, const Target& target,
                                                  const Schedule& hint) {
  std::optional<ir::Contraction> contraction = ir::as_sum_of_products(family.pieces.front());
  const Extent results = ir::parallel_trips(family);
  if (!contraction || results.is_fixed()) return {};
  const ProductShape shape(family, std::move(*contraction));
  std::vector<SmallProduct> small;
  // One has a few rows, as in decoding. The other has too few results for large tiles to fill the device.
  for (const auto& [outputs, side] :
       {std::pair<std::int64_t, std::int64_t>(0, 8), {target.compute_units << 13, 64}}) {
    const ProductSize size = size_near(shape, outputs, side);
    const std::int64_t enough = target.compute_units << 15;
    if (size.batch * size.rows > enough / size.columns) break;
    const std::int64_t most_outputs = 3 * size.batch * size.rows * size.columns;
    const std::optional<Schedule> schedule = search_tiles(shape, size, target, hint, most_outputs);
    if (schedule && (small.empty() || small.back().most_outputs < most_outputs))
      small.push_back({*schedule, most_outputs});
  }
  return small;
}

}  // namespace kiln
