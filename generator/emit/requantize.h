#pragma once

#include <string>

#include "generator/emit/scalar.h"

namespace kiln::emit {

/// The expression for a requantize node. A kernel may have only one that looks up tables.
std::string requantize(const Scalars& scalars, ir::NodeId id);

}  // namespace kiln::emit
