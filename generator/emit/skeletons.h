// A skeleton decides which steps of the loops each work-item takes. Any body runs in any skeleton that suits
// its reductions. Each function sets the kernel's grid and returns the kernel's body.
#pragma once

#include <string>

#include "generator/emit/kernel.h"
#include "generator/ir/family.h"

namespace kiln::emit {

/// Neighbours take neighbouring vectors, in the order of the addresses. A work-item's items walk along a loop
/// in which loads repeat, as a resize's do from plane to plane, and a transpose moves square blocks.
std::string map(Kernel& kernel, const ir::Family& family);
/// The map for a CPU, unless it transposes.
std::string serial_map(Kernel& kernel, const ir::Family& family);
/// For narrow or odd rows, and scattered reads in a row. A run of rows passes through local memory in aligned
/// words.
std::string tile(Kernel& kernel, const ir::Family& family);
/// Several work-items share an output, and meet by shuffles where there are sub-groups, else in local memory.
std::string reduce(Kernel& kernel, const ir::Family& family);
/// A work-item keeps a block of outputs in registers. It loads each row of the patch under their windows
/// once.
std::string window(Kernel& kernel, const ir::Family& family);
/// Work-items share a few outputs, stream whole words of their weights, and scale each block's sum once.
std::string row_product(Kernel& kernel, const ir::Family& family);
/// A group multiplies tiles of the two factors (tile_loader.h, block_product.h). The sums then pass through
/// local memory, so that the epilogue stores whole words whichever product made them.
std::string contraction(Kernel& kernel, const ir::Family& family);
std::string algorithm(Kernel& kernel, const ir::Family& family);

/// Adds groups to the grid for a kernel's rider of this number.
std::string rider(Kernel& kernel, const ir::Family& family, int number);
/// Spreads a kernel's check of this number over the grid that it has.
std::string check(Kernel& kernel, const ir::Family& family, int number);

}  // namespace kiln::emit
