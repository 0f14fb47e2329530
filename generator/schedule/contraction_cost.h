#pragma once

#include "generator/schedule/contraction.h"
#include "generator/schedule/target.h"

namespace kiln {

/// The numbers of a contraction that its time depends on. Named extents have their typical values.
struct ProductSize {
  std::int64_t batch;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
};

/// About how many cycles a GPU takes. It only has to rank schedules.
double estimate_cycles(const ProductShape& shape, const ProductSize& size, const Schedule& schedule,
                       const Tiling& tiling, const Target& target);

}  // namespace kiln
