#pragma once

#include "tools/onnx/network.h"

namespace kiln::importer {

struct GivenInput {
  std::optional<Shape> shape;
  std::optional<std::string> bytes;
};

/// Translates, folds or leaves out each node. Refuses a model that is wrong, or wrong for these inputs.
Network import_graph(const ModelGraph& graph, std::vector<GivenInput> inputs, const DimValues& dims);

}  // namespace kiln::importer
