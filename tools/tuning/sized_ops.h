#pragma once

#include "tools/deploy/manifest.h"

namespace kiln::tools {

/// A manifest's entry, ready to be run on random inputs.
struct SizedOp : ManifestEntry {
  std::size_t position = 0;  ///< Among all entries, from 1.
  Sizes sizes = {};          ///< A value for each of its named extents.
};

/// Which names get values from sample_sizes if the user gives none.
enum class OpenNames { all, only_of_forms };

/// As read_manifests, but without the entries that repeat an earlier one. `model.dims` gives the values of
/// named extents, which stay named, and an entry that is left without one is invalid.
std::vector<SizedOp> read_sized_ops(const std::vector<std::string>& paths, const ModelArguments& model,
                                    OpenNames open_names);

}  // namespace kiln::tools
