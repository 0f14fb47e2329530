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
  Sizes baked_dims = {};
  /// Whether an earlier entry has the first of that model's descriptors.
  bool is_later_part = false;
};

/// When a model's `--dim` is baked in. Where it is not, it is left for the caller.
enum class Baking { always, where_needed };

/// A bad entry costs only itself. Throws if a file as a whole cannot be read.
/// An ONNX model stands for the graphs that a Model runs, or if it has unsupported ops, for its subgraphs.
std::vector<ManifestEntry> read_manifests(const std::vector<std::string>& paths, const ModelArguments& model,
                                          Baking baking = Baking::always);

}  // namespace kiln::tools
