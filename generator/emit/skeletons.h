// Each function fills the template of its name, sets the kernel's grid and returns the kernel's body.
#pragma once

#include <string>

#include "generator/emit/kernel.h"
#include "generator/ir/family.h"

namespace kiln::emit {

std::string map(Kernel& kernel, const ir::Family& family);
std::string broadcast(Kernel& kernel, const ir::Family& family);
std::string tile(Kernel& kernel, const ir::Family& family);
std::string row_reduce(Kernel& kernel, const ir::Family& family);
std::string column_reduce(Kernel& kernel, const ir::Family& family);
std::string serial_map(Kernel& kernel, const ir::Family& family);
std::string serial_row_reduce(Kernel& kernel, const ir::Family& family);
std::string serial_column_reduce(Kernel& kernel, const ir::Family& family);
std::string general_map(Kernel& kernel, const ir::Family& family);
std::string general_reduce(Kernel& kernel, const ir::Family& family);

/// Spreads a kernel's check of this number over the grid that it has.
std::string check(Kernel& kernel, const ir::Family& family, int number);

}  // namespace kiln::emit
