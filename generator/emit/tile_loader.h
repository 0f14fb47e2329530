// The loader of a contraction: it computes a tile of one factor, and puts it into local or private memory.
// It does so with a Block, so a transpose, a window or a dequantization fuses.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "generator/emit/block.h"
#include "generator/emit/slot_loop.h"
#include "generator/schedule/contraction.h"

namespace kiln::emit {

/// The caller declares the batch's indices, `first_NAME`, the array `NAME_tiles`, and in each turn `step`.
class TileLoader {
 public:
  /// `name` is `row` or `column`.
  TileLoader(const Nest& nest, const ProductShape& shape, const ir::Factor& factor, const FactorTile& tile,
             std::string name);

  /// The type of the tile's elements.
  std::string type() const;
  /// The function that moves a pointer into the tile across its side and into its depth.
  std::string place_function() const;

  struct Code {
    /// Declares the registers that last from turn to turn. Among them is `NAME_writing`, the place of the
    /// work-item's first slot, which the caller moves from buffer to buffer.
    std::string setup;
    std::string fetch = {};    ///< Starts the loads.
    std::string deposit = {};  ///< Finishes the values, and stores them.
    bool needs_alignment = false;
    std::string unaligned = {};  ///< Does both at once, at any address, 2 to 5 times more slowly.
  };
  Code code() const;

 private:
  /// A pointer that follows a load from step to step. NVIDIA's compiler would else find each address anew in
  /// each turn.
  struct Cursor {
    std::string slot;  ///< How far a slot lies from the first.
    Extent step;
  };
  std::optional<Cursor> cursor_for(ir::NodeId load) const;
  std::string pointer_type() const;
  std::string row_indices() const;
  std::string term() const;
  std::string depth_indices() const;
  std::string is_in_side() const;
  std::string is_in_sum() const;
  /// Where a slot goes in the tile, or one of its lanes.
  std::string target(const std::string& lane = "") const;
  /// Fills the array `values` by `body` where `condition` holds, and stores it in the tile.
  std::string storing(const std::string& condition, const std::string& body) const;
  std::string copy_async(const Scalars& scalars) const;

  const Nest& nest_;
  Kernel& kernel_;
  const ProductShape& shape_;
  const ir::Factor& factor_;
  const FactorTile& tile_;
  std::string name_;
  ir::NodeId staged_;
  SlotLoop slots_;
  /// The reducing loops. A step holds whole windows where it can, so a slot keeps its indices in the second
  /// list, and its guards never change.
  std::vector<int> across_windows_;
  std::vector<int> in_window_;
  std::int64_t window_ = 1;
  /// Every work-item has the same places in the window.
  bool runs_over_windows_ = false;
};

}  // namespace kiln::emit
