#pragma once

#include "tools/onnx/network.h"

namespace kiln::importer {

struct GraphText {
  std::string json;
  Values inputs;
};

/// The descriptor of a graph that runs `nodes`. Constants of one repeated number are baked in, and whatever
/// else it reads from outside is an input.
GraphText spell_graph(Network& network, const std::vector<int>& nodes, const Values& outputs);

/// The number that a graph holds in place of reading the value as an input, if there is one.
std::optional<Scalar> repeated_number(Network& network, ValueId id);

}  // namespace kiln::importer
