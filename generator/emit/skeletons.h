// Each function sets the kernel's grid and returns the kernel's body.
#pragma once

#include <string>

#include "generator/emit/kernel.h"
#include "generator/ir/family.h"

namespace kiln::emit {

std::string map(Kernel& kernel, const ir::Family& family);
/// The map for a CPU, unless it transposes.
std::string serial_map(Kernel& kernel, const ir::Family& family);
std::string tile(Kernel& kernel, const ir::Family& family);
std::string reduce(Kernel& kernel, const ir::Family& family);
std::string window(Kernel& kernel, const ir::Family& family);
std::string row_product(Kernel& kernel, const ir::Family& family);
std::string contraction(Kernel& kernel, const ir::Family& family);
std::string algorithm(Kernel& kernel, const ir::Family& family);

/// Adds groups to the grid for a kernel's rider of this number.
std::string rider(Kernel& kernel, const ir::Family& family, int number);
/// Spreads a kernel's check of this number over the grid that it has.
std::string check(Kernel& kernel, const ir::Family& family, int number);

}  // namespace kiln::emit
