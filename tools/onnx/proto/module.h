// The sources in this folder are a module that is loaded for the first node that needs it. Loading ONNX and
// protobuf takes longer than the rest of a start on the CPU, and a machine that only runs models need not
// have them.
#pragma once

#include "tools/onnx/schema_shapes.h"

namespace kiln::importer {

struct ProtoModule {
  const char* version;
  /// Gives a serialized graph, whose `value_info` has the outputs.
  std::string (*infer)(const Node& node, const std::vector<Operand>& operands);
};

}  // namespace kiln::importer
