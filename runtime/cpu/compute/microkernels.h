// The microkernels that compute a tile of any body. As with kernels.h, each instruction set has its own
// translation unit with internal linkage, and no microkernel touches a byte outside its ranges.
#pragma once

#include <cstddef>
#include <cstdint>

#include "generator/ir/ir.h"
#include "runtime/cpu/compute/offer.h"
#include "runtime/cpu/kernels.h"

namespace kiln::cpu {

struct Call;

/// Which of a tile's two axes a value changes along, as bits. It is computed only along those, so what holds
/// for a row is computed once a row. A column is laid out as one row.
enum Shape : std::uint8_t {
  point,
  row,
  column,
  block,
  /// A block whose rows follow each other in every operand, so that it runs as one row.
  flat_block,
};

/// Where a microkernel finds an operand. Distances are in bytes.
struct Place {
  int base = 0;  ///< Among `Frame::bases`.
  DType type = DType::u8;
  std::ptrdiff_t offset = 0;
  std::ptrdiff_t stride = 0;  ///< From row to row.
  std::ptrdiff_t step = 0;    ///< Within a row; 0 for a value that is the same all along it.
  Form form = Form::dense;
};

/// One tile of a running task.
struct Frame {
  static constexpr int scratch_base = 0;
  static constexpr int other_base = 1;
  static constexpr int first_access_base = 2;

  /// The task's scratch, another thread's running results, and then each access at the tile's first element.
  Byte** bases;
  /// Indexed by shape.
  std::size_t rows[5];
  std::size_t length[5];
  /// The steps of the reducing loops that come before the tile.
  std::uint64_t reduced;
  /// Whether reductions start afresh, or go on from what their results hold.
  bool is_first;
  Call* call;
  const Kernels* kernels;
};

struct Requantizer {
  ir::Requantization requantization;
  /// Only for u8 and i8.
  ByteMap map;
};

/// One call of a microkernel.
struct Step {
  Microkernel run = nullptr;
  Shape shape = point;
  /// Whether it may write whole cache lines of its result around the cache.
  bool streams = false;
  /// Whether a maximum takes its operand negated, or for integers inverted.
  bool reverses = false;
  /// Whether a reduction reads from memory, and must fetch ahead by itself.
  bool prefetches = false;
  Place result = {};
  Place operands[most_operands] = {};
  /// A constant's bits, the scale of an index, or the distance from an arg-max's results to its maxima.
  std::int64_t number = 0;
  const Requantizer* requantizer = nullptr;
};

}  // namespace kiln::cpu
