#pragma once

#include "generator/schedule/pass.h"

namespace kiln {

/// 1 if an address or a count of the pass needs 64 bits, and else 0.
Extent needs_wide_indices(const Pass& pass);

/// Whether 32 bits serve an algorithm at every size. It has no variant for each width.
bool is_surely_narrow(const ir::Region& algorithm);

}  // namespace kiln
