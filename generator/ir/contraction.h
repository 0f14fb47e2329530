// Sums of products whose factors repeat along different loops, however they were written. So a convolution is
// a matrix product whose columns are pixels, and no matrix of patches is ever stored.
#pragma once

#include <optional>
#include <vector>

#include "generator/ir/ir.h"

namespace kiln::ir {

struct Factor {
  NodeId value = 0;  ///< An f32 or an i32.
  /// The nodes that computing it takes, in rising order.
  std::vector<NodeId> nodes = {};
  /// The parallel loops along which it changes and the other factor does not.
  std::vector<int> loops = {};
  /// The node of 8 or 16 bits that the value widens, if that is all it does apart from subtracting
  /// `zero_point`.
  std::optional<NodeId> narrow = {};
  /// It does not change along the reducing loops.
  std::optional<NodeId> zero_point = {};
};

/// For each step of the `batch` loops, a matrix product whose depth is the region's reducing loops.
struct Contraction {
  NodeId sum = 0;
  Factor rows = {};
  /// It has the innermost parallel loop that is not in the batch, so the main store is densest along it.
  Factor columns = {};
  std::vector<int> batch = {};
  /// What the stores need apart from the sum, and the stores, in rising order. None changes along the depth.
  std::vector<NodeId> epilogue = {};
};

/// Takes a normalized region. Nothing unless its only reduction sums the products of two factors, one of
/// which repeats along a parallel loop. `rows` has no loops in a product with a vector or a depthwise
/// convolution.
std::optional<Contraction> as_contraction(const Region& region);
/// The same, but also where neither factor repeats, as in a dot product.
std::optional<Contraction> as_sum_of_products(const Region& region);

/// A contraction in two launches, which meet in a buffer of partial sums.
struct SplitSum {
  /// It has one more loop, outermost, along which only its store moves. The schedule gives each step its
  /// terms.
  Region parts;
  Region total;  ///< Adds up the parts, and has the epilogue.
};
SplitSum split_sum(const Region& region, std::int64_t parts, int buffer);

}  // namespace kiln::ir
