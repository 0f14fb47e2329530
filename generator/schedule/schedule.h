#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

/// How a kernel walks its loops. `map` is for regions without reductions, `reduce` for those with them, and
/// `tile` for either. `window` is for reductions over small, sliding windows, `row_product` for one row times
/// matrices, and `contraction` for other matrix products and convolutions. Each of ir/algorithms.h has
/// skeletons of its own, which take no hints.
enum class Skeleton { any, map, tile, reduce, window, row_product, contraction, algorithm };
/// How a contraction multiplies the tiles that it has loaded.
enum class BlockProduct { any, portable, tensor_cores, half, dot };
/// How a contraction's tiles get into local memory. A factor that has to be computed always takes registers.
/// `async` takes NVIDIA's copies, which pass no register. With `direct` there is no local memory: each
/// work-item loads the factors of its own block, and stores its own sums.
enum class TileLoads { any, registers, async, direct };

/// How a family of regions runs. As a hint, 0 leaves a number to the rules, which follow the others as far as
/// the family and the target allow.
struct Schedule {
  Skeleton skeleton = Skeleton::any;
  std::int64_t vector = 0;  ///< Elements an access.
  std::int64_t group = 0;   ///< Work-items a group.
  /// map: vectors a work-item, or elements if it is serial. tile: rows a strand. reduce: loads in flight, or
  /// outputs a work-item if it is serial. window: rows of `vector` outputs a work-item.
  /// row_product: the outputs that `lanes` work-items share.
  std::int64_t items = 0;
  /// The work-items that share one output of a reduction, one column of a tile, or one of a transposing map.
  /// window: the planes that a group stages.
  std::int64_t lanes = 0;
  std::int64_t span = 0;  ///< map: the inner loops that a vector may run through.
  /// tile: 1 stages nothing in local memory, 2 the output, 3 the inputs, 4 both.
  /// reduce: 1 computes values again in each sweep, 2 holds them.
  /// map: with 2, the items walk along a loop in which loads repeat.
  /// window: with 2, whole planes pass through local memory.
  std::int64_t stage = 0;
  /// 1 stores through the cache, and 2 around it. In a serial map, 3 goes around it only in a launch whose
  /// output is large and starts on a cache line.
  std::int64_t stream = 0;
  /// reduce: lanes meet 1 in local memory, 2 in registers where they can.
  /// contraction: with 2, a sub-group reads each of its rows' factors once, and broadcasts it.
  std::int64_t shuffle = 0;

  // These are a contraction's. Slices and parts are added in a fixed order, so every run gives the same bits.
  /// A group's tile of the result, and how many terms of the sum it takes in a step.
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t depth = 0;  ///< row_product: the vectors of each matrix that are in flight.
  /// The sums that a work-item holds in registers.
  std::int64_t block_rows = 0;
  std::int64_t block_columns = 0;
  std::int64_t slices = 0;   ///< The sets of a group's work-items that share each step's terms.
  std::int64_t parts = 0;    ///< The groups that share a sum. A second launch adds up more than one.
  std::int64_t buffers = 0;  ///< The steps whose tiles local memory holds at once.
  BlockProduct product = BlockProduct::any;
  TileLoads loads = TileLoads::any;
  std::int64_t images = 0;  ///< With 2, weights are read through an image, in row_product too.

  /// Groups of one, with long loops and no barriers, which is what suits a CPU.
  bool is_serial() const { return group == 1; }
  /// Whether a reduction keeps values in registers from one sweep to the next.
  bool holds() const { return skeleton == Skeleton::reduce && stage == 2; }
  bool is_direct() const { return loads == TileLoads::direct; }
  bool streams() const { return stream == 2; }

  bool operator==(const Schedule&) const = default;
};

std::string_view name_of(Skeleton skeleton);
/// `skeleton=map,vector=4,group=256`, without the numbers that are 0.
std::string to_string(const Schedule& schedule);
Schedule parse_schedule(std::string_view text);
/// One for each part of an op, with semicolons between them.
std::string to_string(const std::vector<Schedule>& schedules);
std::vector<Schedule> parse_schedules(std::string_view text);

}  // namespace kiln
