#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <kiln/descriptor.h>

#include "tools/common/model_arguments.h"

namespace kiln::tools {

struct ManifestEntry {
  std::string place;  ///< For messages, such as "ops.jsonl: entry 3".
  std::optional<Descriptor> descriptor;
  std::string error = {};  ///< Why there is no descriptor.
  /// From a model: for each name in its descriptors, the model's own.
  std::map<std::string, std::string> own_names = {};
  /// The file, if the entry is a whole model.
  std::string model = {};
};

/// A bad entry costs only itself. Throws if a file as a whole cannot be read.
/// An ONNX model stands for the graph that a Model runs, or if there is none, for its supported subgraphs.
std::vector<ManifestEntry> read_manifests(const std::vector<std::string>& paths, const ModelArguments& model);

}  // namespace kiln::tools
