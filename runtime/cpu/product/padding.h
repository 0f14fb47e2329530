// Finds the padding in a value: its guards as bounds on the loops, and what lies outside them.
#pragma once

#include <optional>

#include "runtime/cpu/product/boxes.h"

namespace kiln::cpu::product {

/// It holds where 0 <= offset + strides * steps < limit.
struct Bound {
  std::int64_t offset;
  Numbers strides;
  std::int64_t limit;

  bool operator==(const Bound&) const = default;
};

struct Padded {
  static constexpr std::size_t most_bounds = 7;

  /// The value where all bounds hold. Elsewhere it is the word `fill`.
  ir::Region inside;
  std::vector<Bound> bounds;
  std::uint32_t fill;
};

/// Takes what `region_of_value` gives. Nothing unless the value is one constant wherever a bound fails.
std::optional<Padded> as_padded(const ir::Region& whole);

/// Rewrites each sum that only counts a window's elements within some bounds as arithmetic on positions.
void count_without_sums(ir::Region& region);

/// Narrows [first, end) to the steps at which 0 <= value + step * stride < limit.
void clip(std::int64_t value, std::int64_t stride, std::int64_t limit, std::int64_t& first,
          std::int64_t& end);

}  // namespace kiln::cpu::product
