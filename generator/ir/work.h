// What regions move and compute, for profiles.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "generator/ir/ir.h"

namespace kiln::ir {

struct Work {
  std::set<int> origins = {};
  /// Loaded and stored, with each element once. For windows and indices, that is an estimate from the
  /// strides.
  std::uint64_t bytes = 0;
  /// Arithmetic on loaded values on their way to a store. Addresses, conditions and casts do not count.
  std::uint64_t operations = 0;
};

Work measure_work(const std::vector<Region>& regions, const Bindings& bindings);

}  // namespace kiln::ir
