#pragma once

#include "runtime/cpu/product/blocking.h"

namespace kiln::cpu::product {

enum class PanelLayout : std::uint8_t {
  /// Each of the factor's own steps, a row or a column, has a line that runs through the depth.
  along_depth,
  /// Each step of the depth has a line of columns.
  along_columns,
};

/// Where a box of a factor lies in a panel of words.
///
/// If a window slides along the box's outermost loop of columns, the panel holds that axis only once, and the
/// lines of the window's steps overlap. The window's loop then counts the elements between two windows'
/// starts, and the `slid` loop runs on to the last window's end.
struct Panel {
  Panel(const Operand& operand, const Blocking& blocking, PanelLayout layout, bool shares_windows,
        std::int64_t lanes);

  /// The loops with more than one step, in the order of their addresses.
  LoopList loops;
  Numbers sizes;
  /// In words.
  Numbers strides = {};
  /// With a vector to spare.
  std::int64_t words = 0;
  /// The first loop that runs within a line, among `loops`.
  std::size_t first_in_line = 0;
  std::optional<Window> window;
  int slid = -1;
  /// These are in bytes, and `matrix` has no start.
  Matrix matrix;
  std::vector<std::int64_t> offsets;
};

/// For each step of a box of these loops, the sum of what `offset_of(loop, step)` gives for each.
template <typename Offset>
std::vector<std::int64_t> offsets_in_box(const Boxes& boxes, const LoopList& loops, Offset offset_of) {
  std::vector<std::int64_t> offsets{0};
  for (const int loop : loops) {
    std::vector<std::int64_t> finer;
    finer.reserve(offsets.size() * boxes.sizes[loop]);
    for (const std::int64_t outer : offsets) {
      for (std::int64_t step = 0; step < boxes.sizes[loop]; ++step)
        finer.push_back(outer + offset_of(loop, step));
    }
    offsets = std::move(finer);
  }
  return offsets;
}

}  // namespace kiln::cpu::product
