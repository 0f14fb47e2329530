#pragma once

#include <vector>

#include "generator/flow/flow.h"

namespace kiln::fuse {

/// For each sum of products, the last value of the elementwise work that fuses into its store; else `none`.
/// No value belongs to two epilogues.
std::vector<flow::ValueId> find_epilogue_ends(const flow::Flow& flow,
                                              const std::vector<std::vector<flow::ValueId>>& consumers,
                                              const std::vector<int>& outputs);

}  // namespace kiln::fuse
