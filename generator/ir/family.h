#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "generator/ir/ir.h"

namespace kiln::ir {

/// Regions that differ only in their numbers and buffers, such as the pieces of a concat.
/// One piece of code serves them all, with a table of what differs, so compile time does not grow with their
/// count.
struct Family {
  std::vector<Region> pieces;
  /// The outer loops that run over the same rows in every piece. Within a row, the pieces lie
  /// side by side in a buffer that they share. 0 for a single piece.
  int shared_loops = 0;

  const std::vector<Loop>& loops() const { return pieces.front().loops; }
  const std::vector<Node>& body() const { return pieces.front().body; }

  template <typename Test>
  bool all_pieces(Test test) const {
    return std::ranges::all_of(pieces, test);
  }
};

/// Only regions of one stage without reductions share a family. They come out as lowered, not yet normalized.
std::vector<Family> group_into_families(const std::vector<Region>& regions);

/// Drops loops of extent 1, puts parallel loops before reducing ones with the widest strides
/// outermost, and merges neighbours that are contiguous in every access of every piece.
/// At least one parallel loop remains. The strides that count are those of the largest store, or load.
/// This way many descriptors come to one source.
void normalize(Family& family, Op guide = Op::store);
Region normalized(Region region);

}  // namespace kiln::ir
