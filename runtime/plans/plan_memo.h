#pragma once

#include <future>
#include <mutex>
#include <string>
#include <string_view>

#include <kiln/plan.h>

#include "runtime/core/lru_map.h"
#include "runtime/process/fork_guard.h"

namespace kiln::detail {

/// The memory tier: the most recently used plans, by the text of their descriptors.
class PlanMemo {
 public:
  explicit PlanMemo(std::size_t capacity) : plans_(capacity) {}

  struct Claim {
    std::shared_future<Plan> plan;
    /// Only on a miss. The caller must keep it, and call forget before failing it.
    std::shared_ptr<std::promise<Plan>> promise;
  };
  Claim claim(std::string_view key);
  void forget(std::string_view key);
  /// Whether the plan is there, or being made.
  bool holds(std::string_view key);

 private:
  ForkGuard process_;
  std::mutex mutex_;
  LruMap<std::string, std::shared_future<Plan>> plans_;
};

}  // namespace kiln::detail
