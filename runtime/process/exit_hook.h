// Keeps `exit` from destroying a driver's compiler under a thread that is using it.
#pragma once

#include <functional>

namespace kiln::detail {

/// Calls an action if the process exits while this lives, before the driver's static objects are destroyed.
class ExitHook {
 public:
  explicit ExitHook(std::function<void()> action);
  ExitHook(const ExitHook&) = delete;
  ExitHook& operator=(const ExitHook&) = delete;
  ~ExitHook();

 private:
  std::function<void()> action_;
};

/// Says that its thread is using a driver's compiler, or starting the driver, which sets that compiler up. An
/// `exit` on any other thread waits until it goes.
class CompileScope {
 public:
  /// A `helper` thread works for a compile that has begun, so an exit must not hold it back.
  enum Role { owner, helper };

  explicit CompileScope(Role role = owner);
  CompileScope(const CompileScope&) = delete;
  CompileScope& operator=(const CompileScope&) = delete;
  ~CompileScope();
};

}  // namespace kiln::detail
