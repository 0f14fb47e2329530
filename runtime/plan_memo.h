#pragma once

#include <functional>
#include <future>
#include <list>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include <kiln/plan.h>

#include "runtime/fork_guard.h"

namespace kiln::detail {

/// The memory tier: the most recently used plans, by the text of their descriptors.
class PlanMemo {
 public:
  explicit PlanMemo(std::size_t capacity) : capacity_(capacity) {}

  struct Claim {
    std::shared_future<Plan> plan;
    /// Only on a miss. The caller must keep it, and call forget before failing it.
    std::shared_ptr<std::promise<Plan>> promise;
  };
  Claim claim(std::string_view key);
  void forget(std::string_view key);

  /// On a miss, one thread calls `make` while others that want the same key wait for it.
  /// A failure reaches them all and is not remembered. The flag says whether it was a hit.
  std::pair<Plan, bool> find_or_make(std::string_view key, const std::function<Plan()>& make);

 private:
  struct Entry {
    std::string key;
    std::shared_future<Plan> plan;
  };

  void erase(std::string_view key);

  std::size_t capacity_;
  ForkGuard process_;
  std::mutex mutex_;
  std::list<Entry> by_recency_;
  std::unordered_map<std::string_view, std::list<Entry>::iterator> by_key_;
};

}  // namespace kiln::detail
