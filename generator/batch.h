// Several ops in one program, which spares a driver most of its fixed cost for each.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "generator/generate.h"

namespace kiln {

/// Ends the name of each kernel with `tag`, in the code and in the plan.
void tag_kernels(Generated& generated, std::string_view tag);

/// The kernels of all, which must have different tags, and each helper once.
std::string joined_source(const std::vector<const Generated*>& parts, const Target& target);

}  // namespace kiln
