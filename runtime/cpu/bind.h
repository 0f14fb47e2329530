#pragma once

#include "generator/ir/ir.h"

namespace kiln::cpu {

/// The program with numbers in the place of its names, less the work that those numbers leave empty.
ir::Program bind_names(const ir::Program& program, const Bindings& bindings);

/// The same program with only its regions that have names, or only the others.
ir::Program regions_with_names(ir::Program program, bool have_names);

}  // namespace kiln::cpu
