// Reductions over windows that slide along parallel loops: pools, and convolutions with few output channels.
// They are found from the strides alone. The rule and the emitter of the window skeleton share this.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "generator/schedule/tiles.h"

namespace kiln {

/// The f32 lanes that a CPU's compiler is asked to put side by side.
inline constexpr std::int64_t serial_lanes = 8;

/// A parallel loop and a reducing one that together reach place `step * index + dilation * tap` of an image.
struct StencilAxis {
  int loop = -1;
  int tap = -1;  ///< Without one, each step of the loop has a place of its own.
  std::int64_t size = 1;
  std::int64_t step = 1;
  std::int64_t dilation = 1;

  /// The places from the first to the last that this many neighbouring windows cover.
  Extent reach(const Extent& windows) const { return (windows - 1) * step + (size - 1) * dilation + 1; }
  bool overlaps() const { return size > 1 && (size - 1) * dilation >= step; }
};

struct Stencil {
  StencilAxis across;  ///< Its loop is the innermost parallel one.
  StencilAxis down;    ///< It may have no loop.
  /// The other reducing loops, such as a third spatial axis or a group's input channels. They run around the
  /// patch.
  std::vector<int> outer_taps = {};
  ir::NodeId image = 0;  ///< The load that the windows slide over.
  std::vector<ir::NodeId> reductions = {};
  /// The nodes behind the reductions that follow each axis only through its place, such as a guard or a
  /// widening. They are computed once for each element of the patch.
  std::vector<bool> is_shared = {};
};

/// Takes a normalized region. Nothing unless its reductions form one sweep over small windows.
std::optional<Stencil> as_stencil(const ir::Region& region);

/// Whether a load among the shared nodes, or among the others behind the reductions, could leave its tensor
/// in windows past the end of the axis.
bool may_overrun(const ir::Region& region, const Stencil& stencil, const StencilAxis& axis, bool shared);

/// The shared nodes for one work-item's block of outputs. The loop `across` counts whole blocks, and three
/// new loops run over the patch's rows, the words of a row, and the lanes of a word.
struct Patch {
  ir::Family family;
  std::int64_t word = 1;  ///< Its lanes.
  std::int64_t lead = 0;  ///< The columns before the first window's, which align the words.

  int row_loop() const { return static_cast<int>(family.loops().size()) - 3; }
};

/// `columns` is the block's width. The words are the widest that every access allows, up to `most_lanes`.
/// Each lies wholly inside or outside the image, so rows of an odd width move in single elements.
Patch patch_of(const ir::Region& region, const Stencil& stencil, std::int64_t columns,
               std::int64_t most_lanes);

/// An image whose planes follow one another with no gap, so that a group can take some through local memory.
struct Planes {
  Stencil stencil;  ///< Its blocks keep within a plane.
  int loop = 0;
  TileBlock image;
  std::optional<TileBlock> output;  ///< The main store's planes, if they have no gap either.
};

std::optional<Planes> planes_of(const ir::Region& region, Stencil stencil);

}  // namespace kiln
