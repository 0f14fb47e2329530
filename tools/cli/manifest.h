#pragma once

#include <optional>
#include <string>
#include <vector>

#include <kiln/descriptor.h>

namespace kiln::tools {

struct ManifestEntry {
  std::string place;  ///< For messages, such as "ops.jsonl: entry 3".
  std::optional<Descriptor> descriptor;
  std::string error = {};  ///< Why there is no descriptor.
};

/// A bad entry costs only itself. Throws if the file as a whole cannot be read.
std::vector<ManifestEntry> read_manifest(const std::string& path);

}  // namespace kiln::tools
