#pragma once

#include <filesystem>

#include "runtime/model/onnx/file/fields.h"
#include "runtime/model/onnx/model_graph.h"

namespace kiln::importer {

/// Where a model's tensors lie.
struct Origin {
  Bytes file;
  bool is_mapped = false;
  /// External data must lie inside it. Empty if the model may have none.
  std::filesystem::path folder = {};
  /// The folder of the file that the model's path links to. A download cache keeps the data there too.
  std::filesystem::path target_folder = {};
};

/// The dense elements of a TensorProto, from its own fields or from a file beside the model.
Bytes read_elements(const proto::Message& tensor, const Origin& origin);

}  // namespace kiln::importer
