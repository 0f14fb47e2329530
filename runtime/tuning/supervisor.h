// A kernel on trial may crash or hang the driver. Whoever runs the trials decides how to survive that: `kiln
// tune` uses a child process, and the library leaves crash marks.
#pragma once

#include <functional>
#include <string>

#include <nlohmann/json.hpp>

namespace kiln::tuning {

/// Names the piece of work that is to blame if something goes wrong.
using Step = nlohmann::json;
/// What the work must remember when it starts anew after a failure.
using Report = nlohmann::json;

// NOLINTNEXTLINE(bugprone-exception-escape): a JSON value allocates as it is destroyed.
struct TrialFailure {
  Step step;  ///< Null if it came between attempts.
  std::string reason;
  double seconds = 0;  ///< How long the step had taken.
};

class Supervisor {
 public:
  Supervisor() = default;
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  virtual ~Supervisor() = default;

  virtual void report(const Report& progress) const = 0;
  /// If `action` crashes, hangs or throws a device's error, the work ends, and `step` is blamed. After a bad
  /// launch, some drivers fail every later call in the context.
  virtual void attempt(const Step& step, const std::function<void()>& action) const = 0;
  /// Ends the work, as when the device's memory can no longer be trusted. It does not return.
  virtual void give_up(const Step& step, const std::string& reason) const = 0;
};

}  // namespace kiln::tuning
