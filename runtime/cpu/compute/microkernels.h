// The microkernels of general regions. As with kernels.h, each instruction set has its own translation
// unit with internal linkage, and no microkernel touches a byte outside its ranges.
#pragma once

#include <cstddef>
#include <cstdint>

#include "generator/ir/ir.h"
#include "runtime/cpu/kernels.h"

namespace kiln::cpu {

struct Call;

/// The lanes of the widest vector. A vector microkernel takes a row that is shorter than its own vector as a
/// whole one, so temporaries are padded to this, and shorter rows of a tensor are first moved into one.
inline constexpr std::int64_t most_lanes = 8;
inline constexpr int most_operands = 4;

/// Which of a tile's two axes a value changes along, as bits. A column is laid out as one row.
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
  std::ptrdiff_t offset = 0;
  std::ptrdiff_t stride = 0;  ///< From row to row.
  std::ptrdiff_t step = 0;    ///< Within a row.
};

/// One tile of a running task.
struct Frame {
  /// The task's scratch, and then each access at the tile's first element.
  Byte** bases;
  /// Indexed by shape.
  std::size_t rows[5];
  std::size_t length[5];
  /// The steps of the reducing loops that come before the tile.
  std::uint64_t reduced;
  /// Whether reductions start afresh, or go on from what their results hold.
  bool is_first;
  Call* call;
};

struct Requantizer {
  DType type;
  ir::Requantization requantization;
  /// Only for u8 and i8.
  ByteMap map;
};

struct Step;
using Microkernel = void (*)(const Step& step, const Frame& frame);

/// One call of a microkernel.
struct Step {
  Microkernel run = nullptr;
  Shape shape = point;
  /// Whether an elementwise microkernel may write whole cache lines of its result around the cache.
  bool streams = false;
  Place result = {};
  Place operands[most_operands] = {};
  /// A constant's bits, the scale of an index, or the distance from an arg-max's results to its maxima.
  std::int64_t number = 0;
  const Requantizer* requantizer = nullptr;
};

/// How elements lie in memory. In a register, each has a 32-bit lane.
enum class Form : std::uint8_t {
  none,
  word,
  scalar,  ///< One word for a whole row.
  u8,
  i8,
  u16,
  i16,
  f16,  ///< An f32 in the register, as is bf16.
  bf16,
  wide,  ///< 64 bits, which only plain loops take.
};

/// What a vector microkernel computes: a chain of ops, each of which takes the value so far and then as many
/// further operands as it needs. With no ops, it converts between forms. A reduction ends a chain, and runs
/// along rows if its result is a scalar, or else down columns.
struct Signature {
  static constexpr int longest = 3;
  static constexpr ir::Op end = ir::Op::constant;

  ir::Op ops[longest] = {};
  Form operands[most_operands] = {};
  Form result = Form::word;
  /// The first op's operands, and what it makes of them: f32, i32 or u32, or f64 for a long sum.
  DType from = DType::f32;
  DType to = DType::f32;

  bool operator==(const Signature&) const = default;
};

struct Offer {
  Signature signature;
  Microkernel run;
};

struct Microkernels {
  const Offer* offers;
  std::size_t count;
  /// Copies dense rows. Operand 1 has a further 64-bit distance for each row of the source.
  Microkernel copy;
  /// The same for elements of 1 or 2 bytes that are 2 to 4 bytes apart in the source.
  Microkernel thin_out;
  /// Copies dense rows around the cache. Null where `Kernels::stream` is.
  Microkernel stream;
  /// One side is dense along rows and the other down columns. Indexed by the logarithm of the element size.
  Microkernel transpose[3];
};

extern const Microkernels scalar_microkernels;
extern const Microkernels avx2_microkernels;
extern const Microkernels neon_microkernels;

}  // namespace kiln::cpu
