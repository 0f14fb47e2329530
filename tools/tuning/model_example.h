#pragma once

#include "runtime/tuning/trial.h"
#include "tools/deploy/manifest.h"

namespace kiln::tools {

/// A model's own weights with seeded inputs, judged as `selftest` does. Nothing for an entry that is no
/// model.
std::optional<tuning::Example> model_example(const ManifestEntry& entry, const ModelArguments& arguments);

}  // namespace kiln::tools
