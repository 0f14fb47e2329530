// How kernels are put into programs. Several ops in one spare a driver most of its fixed cost for each, and
// the programs of one large op can be compiled side by side.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "generator/generate.h"

namespace kiln {

/// What the compiler sees, with each kernel named only after `type` and its number. Graphs of other ops may
/// come to the same.
std::string comparable_code(const Generated& generated, std::string_view type);

/// Ends the name of each kernel with `tag`, in the code and in the plan.
void tag_kernels(Generated& generated, std::string_view tag);

/// The kernels of all, which must have different tags, and each helper once.
std::string joined_source(const std::vector<const Generated*>& parts, const Target& target);

/// Whether the op is compiled as several programs.
bool is_split(const Generated& generated);
/// Their sources, each with a share of the kernels and the helpers that those call.
std::vector<std::string> split_sources(const Generated& generated, const Target& target);

}  // namespace kiln
