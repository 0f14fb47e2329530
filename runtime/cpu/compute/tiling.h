// How a region's loops are cut. A tile spans two of them, and one step of each of the others.
#pragma once

#include <limits>
#include <vector>

#include "generator/base/arithmetic.h"
#include "runtime/cpu/compute/microkernels.h"

namespace kiln::cpu {

/// One bit a loop.
using LoopSet = std::uint64_t;

struct Tiling {
  /// The loop that runs along a tile's rows, and the one that runs from row to row. If the region
  /// reduces, just one of them does.
  int along = 0;
  int down = 0;
  /// For each loop. The last tile may be smaller.
  std::vector<std::int64_t> sizes;
  std::vector<std::int64_t> extents = {};
  LoopSet reducing = 0;
  /// The most lanes that a vector of the body has.
  std::int64_t lanes = 0;
  /// The greatest length and count of rows that the body's reductions allow.
  std::int64_t most_length = std::numeric_limits<std::int64_t>::max();
  std::int64_t most_rows = most_length;
  /// The rows that make a long enough run for an access that finds its neighbours in the next row, and not in
  /// its own: one cache line to load, or several to store. 0 if there is no such access.
  std::int64_t crosswise_rows = 0;

  std::int64_t length() const { return sizes[along]; }
  std::int64_t rows() const { return sizes[down]; }
  /// The elements from row to row of a temporary.
  std::int64_t pitch() const { return round_up(length(), lanes); }
  std::int64_t count(int loop) const { return ceil_div(extents[loop], sizes[loop]); }
  std::int64_t smallest(int loop) const { return extents[loop] - (count(loop) - 1) * sizes[loop]; }
  /// The tiles across the parallel loops, or across the reducing ones.
  std::int64_t tiles(bool of_reducing) const;

  bool reduces(int loop) const { return (reducing >> loop & 1U) != 0; }
  /// Whether a step of this shape runs over all of a tile.
  bool is_whole(Shape shape) const { return shape >= block || (shape == row && rows() == 1); }
  /// The loops with more than one tile.
  LoopSet moving_loops() const;
  Shape shape_of(LoopSet set) const {
    return static_cast<Shape>((set >> along & 1U) | (set >> down & 1U) << 1U);
  }
};

/// Sets all but the sizes. It chooses the two loops by an estimate of the cost. The region must have at least
/// two.
Tiling choose_axes(const ir::Region& region, const Kernels& kernels);

/// Whether values are needed again after a reduction, and all that it reduces could be one tile. Longer rows
/// are swept once for each depth of reductions.
bool could_hold_values(const ir::Region& region, const Tiling& axes);

/// Sizes tiles to about `area` elements, or more if one tile `holds` a whole reduction.
Tiling cut_into_tiles(Tiling axes, std::int64_t area, bool holds);

}  // namespace kiln::cpu
