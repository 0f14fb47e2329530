// What the blocking and the loaders know of a factor.
#pragma once

#include <optional>

#include "generator/ir/contraction.h"
#include "generator/ir/levels.h"
#include "runtime/cpu/product/microkernels.h"
#include "runtime/cpu/product/padding.h"

namespace kiln::cpu::product {

/// A loop of the depth that moves along the same axis as a parallel one: step * parallel + dilation * loop.
struct Window {
  int loop;
  std::int64_t step;
  std::int64_t dilation;
  /// From its first element to its last.
  std::int64_t reach;

  /// The lines of a panel that holds each of the axis's elements once, for this many windows.
  std::int64_t lines(std::int64_t windows) const { return step * (windows + reach / step); }
};

struct Operand {
  Operand(const ir::Region& region, const ir::Factor& factor);

  bool is_padded() const { return !bounds.empty(); }
  /// Whether each access of `inside` either moves along these loops as the main load does, or not at all.
  bool moves_as_one(const LoopList& list) const;
  bool is_bounded_along(int loop) const;
  /// The window that slides along a parallel loop, if a box of them overlaps enough to be worth sharing.
  std::optional<Window> window_along(int loop, const LoopList& depth, const Boxes& boxes) const;

  LoopList loops;
  /// These are as from `region_of_value`.
  ir::Region whole;
  /// The value where all bounds hold, with no guard and no index. Elsewhere it is the word `fill`. Nothing if
  /// the factor is not of that form, as with a gather or two kinds of padding, which a compute job then loads
  /// element by element.
  std::optional<ir::Region> inside;
  std::vector<Bound> bounds;
  std::uint32_t fill = 0;

  /// The largest load, and its strides. They are 0 if there is none.
  ir::Node main;
  Numbers strides = {};
  /// How that load's elements are stored, if the value inside is no more than they are, widened and less
  /// their zero point.
  std::optional<Stored> stored;
  /// For a factor of 8 bits, its type and an i32.
  std::optional<DType> byte_type;
  ir::Region zero_point;
  /// Set on a right factor of weights in blocks, whose nodes are those of `whole`.
  std::optional<ir::Levels> levels;
};

}  // namespace kiln::cpu::product
