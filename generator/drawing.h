#pragma once

#include <string>

#include "generator/generate.h"

namespace kiln {

/// A Graphviz drawing of the descriptor's nodes, boxed by the launches that they went into.
std::string draw(const Descriptor& descriptor, const Generated& generated);

}  // namespace kiln
