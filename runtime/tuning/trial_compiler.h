// Compiling kernels that are on trial, apart from the user's cache.
#pragma once

#include <vector>

#include <kiln/runtime.h>

#include "cache/entry.h"
#include "runtime/tuning/build_requests.h"

namespace kiln::tuning {

/// Takes resolved options. A runtime with the result compiles every op, and stores none.
RuntimeOptions without_caches(RuntimeOptions options);

/// A kernel as a cache would hold it.
struct StoredBuild {
  BuildResult compiled;
  /// From `cached`, as a later process would get it.
  BuildResult loaded;
  cache::CachedProgram cached = {};
};

class TrialCompiler {
 public:
  /// Takes an OpenCL runtime that was opened without caches.
  explicit TrialCompiler(const Runtime& runtime);

  /// Its tensors work with every plan from here.
  Runtime& runtime() { return runtime_; }
  Runtime& cpu() { return cpu_; }
  const Target& target() const { return target_; }

  /// Compiles the requests, puts them into a bundle in memory, and loads them from that.
  std::vector<StoredBuild> store_and_load(std::vector<BuildRequest> requests) const;

 private:
  Runtime runtime_;
  Runtime cpu_;
  Target target_;
};

}  // namespace kiln::tuning
