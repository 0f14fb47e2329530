// Weights of 4 or 8 bits in blocks, as a product's factor spells them out. Both back ends recognize them
// here.
#pragma once

#include <optional>

#include "generator/ir/ir.h"

namespace kiln::ir {

/// `(level - zero_point) * scale`, where the levels lie densely along the depth. With 4 bits, the last loop
/// takes the two halves of each byte.
struct Levels {
  NodeId bytes = 0;       ///< A load of u8 or i8.
  NodeId zero_point = 0;  ///< An i32.
  NodeId scale = 0;       ///< An f32.
  int bits = 8;
  /// The scale and the zero point do not change along the loops from this one on, which take `block` steps.
  int first_in_block = 0;
  std::int64_t block = 1;

  std::int64_t bytes_for(std::int64_t count) const { return count * bits / 8; }
};

/// Takes a normalized region. It looks past a rounding that the factor may skip.
std::optional<Levels> as_levels(const Region& region, NodeId factor);

/// The loop that takes the two halves of this load's bytes, if there is one.
std::optional<int> half_byte_loop(const Region& region, NodeId load);

}  // namespace kiln::ir
