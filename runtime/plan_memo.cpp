#include "runtime/plan_memo.h"

namespace kiln::detail {

std::pair<Plan, bool> PlanMemo::find_or_make(std::string_view key, const std::function<Plan()>& make) {
  std::unique_lock lock(mutex_);
  if (const auto found = by_key_.find(key); found != by_key_.end()) {
    by_recency_.splice(by_recency_.begin(), by_recency_, found->second);
    const std::shared_future<Plan> plan = found->second->plan;
    lock.unlock();
    return {plan.get(), true};
  }

  std::promise<Plan> promise;
  by_recency_.push_front({std::string(key), promise.get_future()});
  by_key_.emplace(by_recency_.front().key, by_recency_.begin());
  if (by_recency_.size() > capacity_) forget(by_recency_.back().key);
  lock.unlock();
  try {
    Plan plan = make();
    promise.set_value(plan);
    return {plan, false};
  } catch (...) {
    promise.set_exception(std::current_exception());
    lock.lock();
    forget(key);
    throw;
  }
}

void PlanMemo::forget(std::string_view key) {
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return;
  const auto entry = found->second;
  by_key_.erase(found);
  by_recency_.erase(entry);
}

}  // namespace kiln::detail
