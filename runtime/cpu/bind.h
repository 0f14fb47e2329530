#pragma once

#include "generator/ir/ir.h"

namespace kiln::cpu {

/// The program with numbers in the place of its names, less the work that those numbers leave empty.
ir::Program bind_names(const ir::Program& program, const Bindings& bindings);

}  // namespace kiln::cpu
