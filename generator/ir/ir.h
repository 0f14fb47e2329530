// The loop IR. Every op lowers to it, and every back end starts from it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <kiln/options.h>
#include <kiln/types.h>

namespace kiln::ir {

/// A node's position in its region's body.
using NodeId = int;

enum class Role { input, output, workspace };

struct Buffer {
  Role role = Role::input;
  int position = 0;  ///< Among the op's inputs, or its outputs.
};

struct Loop {
  std::int64_t extent = 1;
  bool reduces = false;
};

/// An address term that scales a computed value, which must lie in [0, extent).
struct Indirect {
  NodeId index = 0;
  std::int64_t stride = 0;
  std::int64_t extent = 0;

  bool operator==(const Indirect&) const = default;
};

/// In elements: offset + the sum of stride * loop index + the indirect terms.
struct Access {
  int buffer = -1;
  std::int64_t offset = 0;
  std::vector<std::int64_t> strides = {};  ///< One a loop; empty for a node that has no access.
  std::vector<Indirect> indirect = {};
};

struct Requantization {
  Quantization from;
  Quantization to;
  Rounding rounding = Rounding::half_even;

  bool operator==(const Requantization&) const = default;
};

enum class Op {
  constant,
  position,  ///< The value of its access's address, with no buffer: a loop index.
  load,
  cast,  ///< Between integer types, wrapping.
  add,
  min,
  max,
  less,
  equal,
  select,  ///< (condition, if true, if false)
  requantize,
  reduce_max,  ///< Over all the region's reducing loops. NaN wins, and +0 beats -0.
  store,       ///< (value) or (value, condition)
  report,      ///< (in range, index, bound): a fault for the host unless the first is true.
};

struct Node {
  Op op = Op::constant;
  DType type = DType::u32;
  std::string name = {};  ///< Chosen by the op, never by a user. Unique in the region.
  std::vector<NodeId> operands = {};
  Access access = {};
  std::uint64_t bits = 0;  ///< A constant's value.
  Requantization requantization = {};
};

/// A loop nest around a flat body, in which a node uses only earlier ones.
struct Region {
  std::vector<Loop> loops;
  std::vector<Node> body;
};

/// No region is empty, and no two write the same element, so they may run in any order.
struct Program {
  std::vector<Buffer> buffers;
  std::vector<Region> regions;
  /// Regions that only report faults. Apart from the others, they visit each index once and leave the
  /// bodies that move data free of side effects.
  std::vector<Region> checks;
};

}  // namespace kiln::ir
