// Work in which a step depends on the steps before it, which no body can say. Its region has the loops that
// are listed here, in their order. Its body has the operands, each a plain load or a number, the algorithm's
// node, and a store. The rules for other regions never see it.
//
// An op makes one with flow::Builder::algorithm, and says the work around it, such as a sort's keys, in
// ordinary values that fuse. Each has a rule in schedule/algorithm_rules.h, a template, and a job on the CPU.
#pragma once

#include "generator/ir/ir.h"

namespace kiln::ir {

enum class Algorithm { attention, scan, sort, scatter, suppress };

/// `softmax(scale * q k + mask) v`. Each head of k and v has several shares of q. The keys are those of the
/// past and then the fresh ones. A cap above 0 bounds the scores by a tanh before the mask. With `causal`,
/// the last query sees all keys, and each one before it sees one fewer. With `nan_to_zero`, weights that
/// add up to NaN give zeros, as those that add up to 0 do.
struct Attention {
  enum Loops { batch, head, share, query, key, past, fresh, depth, column };
  enum Operands { q, k, v, past_k, past_v, mask, scale, cap, causal, nan_to_zero };
};

/// Combines each element with all that come before it.
struct Scan {
  enum Loops { outer, element, inner };
  enum Operands { x };
};

/// The u32 places of the `wanted` smallest unsigned keys, in order, and of equal ones the earlier first. They
/// start the result's first half, and the rest of it is scratch.
struct Sort {
  enum Loops { outer, element, inner, half };
  enum Operands { keys, wanted };
};

/// The data, with the updates put into their rows one after the other. A place past the rows is left out.
struct Scatter {
  enum Loops { outer, row, inner, update };
  enum Operands { data, places, updates };
};

/// Goes through boxes in their order, and keeps up to `limit` candidates that overlap no kept one by more
/// than the threshold.
struct Suppress {
  enum Loops { list, box };
  enum Operands { top, left, bottom, right, is_candidate, limit, threshold };
};

/// The `bits` of the node. A scan and a scatter combine by `op`, where `select` takes the newer value.
constexpr std::uint64_t algorithm_bits(Algorithm algorithm, Op op = Op::select) {
  return static_cast<std::uint64_t>(algorithm) | static_cast<std::uint64_t>(op) << 8U;
}

inline bool is_algorithm(const Region& region) {
  return region.body.size() > 1 && region.body.end()[-2].op == Op::algorithm;
}

/// The parts of such a region.
struct AlgorithmRegion {
  const Node& node() const { return region.body.end()[-2]; }
  Algorithm algorithm() const { return static_cast<Algorithm>(node().bits & 0xFFU); }
  Op combines_by() const { return static_cast<Op>(node().bits >> 8U); }
  const Node& operand(int position) const { return region.body[node().operands[position]]; }
  const Node& store() const { return region.body.back(); }
  const Extent& extent(int loop) const { return region.loops[loop].extent; }

  const Region& region;
};

}  // namespace kiln::ir
