// The sources in this folder are a module that is loaded for the first model. Loading ONNX and protobuf takes
// longer than the rest of a start on the CPU, and a machine that reads no models need not have them.
#pragma once

#include "tools/onnx/model.h"

namespace kiln::importer {

struct ProtoModule {
  const char* version;
  decltype(&read_model) read;
  decltype(&infer_by_schema) infer;
};

}  // namespace kiln::importer
