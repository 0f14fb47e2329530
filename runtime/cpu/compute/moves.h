// Loaders and storers: the byte-moving microkernels of kernels.h, as steps that serve any body. Each takes a
// tile that is too small for its vectors element by element. Dense rows need neither, as microkernels work
// on them where they lie. Any other access passes through a temporary.
#pragma once

#include "runtime/cpu/compute/microkernels.h"

namespace kiln::cpu {

/// How a tile of a tensor lies in memory, in elements.
struct TileAccess {
  /// From element to element of a row, and from row to row.
  std::int64_t step;
  std::int64_t stride;
  /// The rows of every tile, or 0 if their count varies.
  std::int64_t rows;
  bool has_indices;
};

enum class Move : std::uint8_t {
  /// A plain loop, for any strides and indices.
  elements,
  rows,
  /// Loads every second, third or fourth element, or loads backwards.
  thin_out,
  /// Stores 2 to 4 rows as the channels of pixels.
  interleave,
  transpose,
};

Move choose_move(const Kernels& kernels, const TileAccess& access, bool stores);

/// Operand 0 is the source, and operand 1 has the distances of the tensor's indices.
Microkernel mover(Move move, int size, bool stores);
/// Operand 1 has the conditions, and operand 2 the distances.
Microkernel conditional_storer(int size);
/// Copies dense rows around the cache.
void stream_tile(const Step& step, const Frame& frame);
/// Selects by a condition that holds for a whole row. A chosen row that is in place already costs nothing.
void select_rows(const Step& step, const Frame& frame);
/// Requantizes bytes.
void look_up_tile(const Step& step, const Frame& frame);

}  // namespace kiln::cpu
