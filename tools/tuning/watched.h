// Work that a driver may crash or hang in, done in a process of its own.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "tools/common/child_messages.h"

namespace kiln::tools {

/// A child's line to the process that watches it.
class Watcher {
 public:
  explicit Watcher(const Send& send) : send_(send) {}

  void tell(const Json& message) const { send_({{"message", message}}); }
  /// If `action` crashes, hangs, or throws a device's error, the child ends, and `step` is blamed.
  void risk(const Json& step, const std::function<void()>& action) const;
  /// Ends the child, as when its memory can no longer be trusted.
  [[noreturn]] void give_up(const Json& step, const std::string& reason) const;

 private:
  const Send& send_;
};

// NOLINTNEXTLINE(bugprone-exception-escape): a Json allocates as it is destroyed.
struct Death {
  Json step;  ///< Null if it came between risks.
  std::string reason;
  double seconds = 0;  ///< That the step had taken.
};

/// Runs `body` in a forked child, and kills it if a risk takes more than `timeout` seconds. The caller must
/// not have opened OpenCL. An Error that leaves `body` is thrown here, and so is one for SIGINT or SIGTERM,
/// so that the caller can tidy up.
std::optional<Death> run_watched(double timeout, const std::function<void(const Watcher&)>& body,
                                 const std::function<void(const Json&)>& on_message);

}  // namespace kiln::tools
