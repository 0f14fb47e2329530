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

}  // namespace kiln::importer
