#pragma once

#include <kiln/model.h>

#include "runtime/bindings/onnxruntime/boundary.h"

namespace kiln::provider {

/// What a session's options say to the provider.
struct Settings {
  /// Refuses an option of the provider's that it does not know, or a bad value.
  explicit Settings(const OrtSessionOptions* session);

  /// These are resolved.
  RuntimeOptions runtime;
  /// It is equal for sessions that can share a runtime.
  std::map<std::string, std::string> runtime_key;
  ModelOptions model;
  bool has_fallback = true;
  bool writes_compiled_model = false;
  std::string node_prefix;
};

}  // namespace kiln::provider
