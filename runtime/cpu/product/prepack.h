// Packing as a step of its own, for a factor that many tasks would each have to pack.
#pragma once

#include "runtime/cpu/product/blocking.h"

namespace kiln::cpu::product {

/// What must run before the products of a stage. It writes so many bytes of `Call::shared_buffer`.
struct Prepacking {
  std::vector<ir::Region> regions;
  std::int64_t bytes = 0;
};

/// If that pays, adds regions that write the left factor as dense rows of words, and has the problem read
/// those.
void prepack(Problem& problem, const Blocking& blocking, Prepacking& packing);

}  // namespace kiln::cpu::product
