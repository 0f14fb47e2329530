// The loop IR. Every op lowers to it, and every back end starts from it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <kiln/options.h>
#include <kiln/types.h>

#include "generator/extent/extent.h"

namespace kiln::ir {

/// A node's position in its region's body.
using NodeId = int;

enum class Role { input, output, workspace };

struct Buffer {
  Role role = Role::input;
  int position = 0;   ///< Among the op's inputs, or its outputs.
  Extent offset = 0;  ///< The bytes before it in the workspace: a multiple of 64.
};

struct Loop {
  Extent extent = 1;
  bool reduces = false;

  bool operator==(const Loop&) const = default;
};

/// An address term that scales a computed value, which must lie in [0, extent).
/// If a named extent comes to 0, the load must not happen.
struct Indirect {
  NodeId index = 0;
  Extent stride = 0;
  Extent extent = 0;

  bool operator==(const Indirect&) const = default;
};

/// In elements: offset + the sum of stride * loop index + the indirect terms.
/// An address has no division, so the IR needs no simplifier.
struct Access {
  int buffer = -1;
  Extent offset = 0;
  Extents strides = {};  ///< One a loop; empty for a node that has no access.
  std::vector<Indirect> indirect = {};

  bool operator==(const Access&) const = default;
};

struct Requantization {
  Quantization from;
  Quantization to;
  Rounding rounding = Rounding::half_even;

  bool operator==(const Requantization&) const = default;
};

/// Arithmetic is on f32 and on integers, which wrap; operands have one type. f16, bf16 and f64 are only
/// loaded, stored, selected and (the first two) cast. A bool is a byte that is true unless it is 0.
enum class Op {
  constant,
  extent,    ///< The named `amount`, converted to the type.
  position,  ///< The value of its access's address, with no buffer: a loop index.
  /// () or (guard). Where that is false, it reads nothing and gives 0, whatever its address.
  load,
  /// Between integers (bool as u8), wrapping; from an integer to f32, rounding to even; from f32 to an
  /// integer, truncating and saturating, with 0 for NaN; between f32 and f16 or bf16, rounding to even.
  cast,
  bit_cast,  ///< The same bits as another type of their size.
  add,
  sub,
  mul,
  div,  ///< Integers truncate, and give 0 for a divisor of 0. Floats are correctly rounded, as in sqrt.
  pow,  ///< As C's, and exact where f32 can be. An integer's negative power is 0, unless it is 1 or -1.
  min,  ///< NaN wins, here and in max.
  max,
  remainder,  ///< Of f32, exact, with the sign of the dividend.
  // These take unsigned integers. A shift by all the bits or more gives 0.
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,
  less,
  equal,
  select,  ///< (condition, if true, if false)
  requantize,
  // These take only f32.
  neg,
  abs,
  exp,
  log,
  sqrt,
  rsqrt,
  sin,
  cos,
  erf,
  tanh,
  sigmoid,
  floor,
  ceil,
  round,  ///< Halves go to the even neighbour.
  // These run over all the region's reducing loops, whether or not their operand changes along them.
  reduce_max,   ///< NaN wins, and +0 beats -0.
  reduce_peak,  ///< A maximum of f32 that is free to skip NaN, which is cheaper.
  reduce_sum,
  reduce_prod,
  /// The step, counted over the reducing loops in their order, of the first NaN or else the first
  /// maximum. Its type is u32, or u64 if the count of steps needs that.
  reduce_arg_max,
  store,      ///< (value) or (value, guard)
  report,     ///< (in range, index, bound): a fault for the host unless the first is true.
  algorithm,  ///< See algorithms.h.
};

/// The `bits` of an exp whose operand is at most 0, and whose error matters only beside 1.
inline constexpr std::uint64_t rough_exp = 1;
/// The `bits` of a cast to f16 or bf16 that a reader may skip.
inline constexpr std::uint64_t optional_rounding = 1;
/// The `bits` of the sum of a matrix product or a convolution. Only a product of one row shares its region
/// with other reductions.
inline constexpr std::uint64_t product_sum = 1;
/// The `bits` of a product of two widened f16 values, of which a device may add a few in f16.
inline constexpr std::uint64_t half_product = 1;

struct Node {
  Op op = Op::constant;
  DType type = DType::u32;
  std::string name = {};  ///< Chosen by the op, never by a user.
  std::vector<NodeId> operands = {};
  Access access = {};
  std::uint64_t bits = 0;  ///< A constant's value.
  Requantization requantization = {};
  Extent amount = {};

  bool operator==(const Node&) const = default;
};

/// A loop nest around a flat body, in which a node uses only earlier ones. It may have several stores, and
/// reductions whose results feed later nodes. A node that does not change along the reducing loops, a store
/// included, runs once for each step of the parallel loops.
struct Region {
  std::vector<Loop> loops;
  std::vector<Node> body;
  /// It reads only inputs and what earlier stages wrote.
  int stage = 0;
  std::vector<int> origins = {};  ///< The graph nodes that it has a part of, for drawings.
};

/// No region is empty, unless named extents make it so: then any loop may have no steps. Those of one stage
/// write different elements, so they may run in any order.
struct Program {
  std::vector<Buffer> buffers;  ///< The inputs, the outputs, and then parts of the workspace.
  std::vector<Region> regions;  ///< In the order of their stages, as the checks are.
  /// Regions that only report faults. Apart from the others, they visit each index once and leave the
  /// bodies that move data free of side effects. They have no reductions.
  std::vector<Region> checks;
  std::vector<Region> algorithms;  ///< See algorithms.h.
  int stages = 1;
  Extent workspace_bytes = 0;
  /// The one output may be the very bytes of an input, so no element may be read after it is written.
  bool runs_in_place = false;
};

}  // namespace kiln::ir
