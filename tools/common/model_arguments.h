// What the programs take with an ONNX model.
#pragma once

#include <string>
#include <vector>

#include <kiln/model.h>

namespace kiln::tools {

/// Whether the file's name ends in `.onnx`.
bool is_model_path(const std::string& path);

struct ModelArguments {
  /// Reads `dims`.
  Sizes sizes() const;
  ModelOptions options() const;
  /// For a command that was given no model.
  void refuse_any() const;

  /// Such as `batch=1`.
  std::vector<std::string> dims = {};
  std::string precision = {};
  bool stateful = false;
};

}  // namespace kiln::tools
