#pragma once

#include <optional>
#include <string>

#include "tools/common/child_process.h"

namespace kiln::importer {

/// Runs a function that cannot be trusted with its input in a child process, with limits on time and memory.
/// One child serves all calls until it dies. One thread at a time.
class Isolated {
 public:
  explicit Isolated(std::string (*function)(const std::string&)) : function_(function) {}

  /// Nothing if the function crashed, threw or passed a limit.
  std::optional<std::string> call(const std::string& argument);

 private:
  std::string (*function_)(const std::string&);
  std::optional<tools::ChildProcess> child_;
};

}  // namespace kiln::importer
