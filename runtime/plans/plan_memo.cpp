#include "runtime/plans/plan_memo.h"

namespace kiln::detail {

PlanMemo::Claim PlanMemo::claim(std::string_view key) {
  process_.check();
  const std::lock_guard lock(mutex_);
  if (const std::shared_future<Plan>* plan = plans_.use(key)) return {*plan, nullptr};
  const auto promise = std::make_shared<std::promise<Plan>>();
  return {plans_.insert(key, promise->get_future()), promise};
}

bool PlanMemo::holds(std::string_view key) {
  const std::lock_guard lock(mutex_);
  return plans_.peek(key) != nullptr;
}

void PlanMemo::forget(std::string_view key) {
  const std::lock_guard lock(mutex_);
  plans_.erase(key);
}

}  // namespace kiln::detail
