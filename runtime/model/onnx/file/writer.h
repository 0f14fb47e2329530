// From plain data to an ONNX file.
#pragma once

#include "runtime/model/onnx/model_graph.h"

namespace kiln::importer {

/// What parse_model reads back as this graph, but for its `intermediates`. It reads every stored tensor.
std::string serialize_model(const ModelGraph& graph);

}  // namespace kiln::importer
