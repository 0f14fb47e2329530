// ONNX's own shape inference, for nodes that Kiln has no rule for.
#pragma once

#include "runtime/model/onnx/model_graph.h"

namespace kiln::importer {

/// A tensor that a node reads, with its elements if they may decide a shape.
struct Operand {
  std::string name;
  Shape shape;
  std::optional<std::string> bytes;
};

/// What it makes of one node's outputs. It takes the text of a formula for a name. Refuses a node that it
/// cannot judge. It loads the module of proto/ on first use.
std::vector<Declaration> infer_by_schema(const Node& node, const std::vector<Operand>& operands);

}  // namespace kiln::importer
