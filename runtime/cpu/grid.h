#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "generator/ir/ir.h"

namespace kiln::cpu {

/// Byte distances in the buffers that a region touches.
struct Offsets {
  std::int64_t source = 0;
  std::int64_t target = 0;
  std::int64_t index = 0;

  void advance(const Offsets& stride, std::int64_t steps) {
    source += stride.source * steps;
    target += stride.target * steps;
    index += stride.index * steps;
  }
};

struct Axis {
  std::int64_t extent = 1;
  Offsets stride = {};
};

/// A region's loops in bytes, for the accesses of these nodes; null where there is none.
struct Layout {
  Layout(const ir::Region& region, const ir::Node* source, const ir::Node* target, const ir::Node* index);

  /// Removes the innermost axis. One of extent 1 stands in if none is left.
  Axis pop();

  Offsets start;
  std::vector<Axis> axes;
};

struct Tile {
  Offsets at;
  std::int64_t rows;
  std::int64_t length;
};

/// Cuts the two innermost axes into tiles, and numbers the tiles in the order of their addresses.
class Grid {
 public:
  /// A tile has about `area` steps, and is at most `longest` long.
  Grid(Layout layout, std::int64_t area, std::int64_t longest);

  std::int64_t size() const { return size_; }

  Tile operator[](std::int64_t number) const {
    Tile tile{start_, tile_rows_, tile_length_};
    if (size_ == 1) return tile;
    const auto take_digit = [&number](std::int64_t base) {
      return base == 1 ? 0 : std::exchange(number, number / base) % base;
    };
    const std::int64_t first = take_digit(tiles_along_) * tile_length_;
    const std::int64_t first_row = take_digit(tiles_down_) * tile_rows_;
    tile.at.advance(inner.stride, first);
    tile.at.advance(row.stride, first_row);
    tile.length = std::min(tile_length_, inner.extent - first);
    tile.rows = std::min(tile_rows_, row.extent - first_row);
    for (auto axis = outer_.rbegin(); axis != outer_.rend(); ++axis)
      tile.at.advance(axis->stride, take_digit(axis->extent));
    return tile;
  }

  const Axis inner;
  const Axis row;

 private:
  Offsets start_;
  std::vector<Axis> outer_;
  std::int64_t tile_length_;
  std::int64_t tile_rows_;
  std::int64_t tiles_along_;
  std::int64_t tiles_down_;
  std::int64_t size_;
};

}  // namespace kiln::cpu
