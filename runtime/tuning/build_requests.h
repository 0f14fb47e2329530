#pragma once

#include <optional>
#include <string>
#include <vector>

#include <kiln/runtime.h>

#include "runtime/plans/build.h"

namespace kiln::tuning {

struct BuildRequest {
  Descriptor descriptor;
  detail::Tuning tuning = {};
  cache::CachedProgram* copy = nullptr;  ///< As for a Build.
};

struct BuildResult {
  std::optional<Plan> plan;
  std::string error = {};  ///< Why there is no plan.
};

/// Compiles the requests in as few programs as it can.
std::vector<BuildResult> compile_together(const Runtime& runtime, const std::vector<BuildRequest>& requests);

}  // namespace kiln::tuning
