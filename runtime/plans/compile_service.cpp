#include "runtime/plans/compile_service.h"

#include "runtime/core/plan_state.h"

namespace kiln::detail {

CompileService::CompileService(Backend& backend, PlanMemo& plans, const RuntimeOptions& options)
    : backend_(backend), plans_(plans), recorder_(options) {}

void CompileService::stop() {
  std::call_once(is_stopped_, [this] {
    std::unique_lock lock(mutex_);
    is_ending_ = true;
    lock.unlock();
    wake_.notify_one();
    // A callback may call `exit` on that very thread.
    if (thread_.get_id() == std::this_thread::get_id()) thread_.detach();
    if (thread_.joinable()) thread_.join();
    lock.lock();
    while (!queue_.empty()) take(queue_.begin()).build->on_done(nullptr, cancellation());
  });
}

CompileService::Request CompileService::take(std::map<Rank, Request>::iterator place) {
  Request taken = std::move(queue_.extract(place).mapped());
  ranks_.erase(taken.build->descriptor.json());
  return taken;
}

CompileService::Request CompileService::request(const Descriptor& descriptor) {
  if (const auto found = ranks_.find(descriptor.json()); found != ranks_.end())
    return take(queue_.find(found->second));
  auto [plan, promise] = plans_.claim(descriptor.json());
  if (!promise) {
    ++backend_.counters().memory_hits;
    return {plan, nullptr};
  }
  const auto on_done = [this, descriptor, promise = promise](std::unique_ptr<Executable> executable,
                                                             const std::exception_ptr& error) {
    try {
      if (error) std::rethrow_exception(error);
      promise->set_value(make_plan(backend_, descriptor, std::move(executable)));
    } catch (...) {
      plans_.forget(descriptor.json());
      promise->set_exception(std::current_exception());
    }
  };
  return {plan, std::make_shared<Build>(Build{descriptor, on_done})};
}

Plan CompileService::compile_now(const Descriptor& descriptor) {
  recorder_.record(descriptor);
  std::unique_lock lock(mutex_);
  const Request own = request(descriptor);
  lock.unlock();
  if (own.build) run_build(backend_, own.build);
  return own.plan.get();
}

std::vector<std::shared_future<Plan>> CompileService::submit(List<Descriptor> descriptors,
                                                             Priority priority) {
  for (const Descriptor& descriptor : descriptors) recorder_.record(descriptor);
  std::vector<std::shared_future<Plan>> plans;
  const std::lock_guard lock(mutex_);
  if (!is_ending_ && !thread_.joinable()) thread_ = std::thread([this] { serve(); });
  for (const Descriptor& descriptor : descriptors) {
    Rank rank{-static_cast<int>(priority), requests_++};
    if (const auto found = ranks_.find(descriptor.json()); found != ranks_.end())
      rank = std::min(rank, found->second);
    Request waiting = request(descriptor);
    plans.push_back(waiting.plan);
    if (waiting.build && is_ending_) waiting.build->on_done(nullptr, cancellation());
    if (!waiting.build || is_ending_) continue;
    ranks_.emplace(waiting.build->descriptor.json(), rank);
    queue_.emplace(rank, std::move(waiting));
  }
  wake_.notify_one();
  return plans;
}

void CompileService::serve() {
  // A batch keeps to one priority, so that an urgent op does not wait for the company that it keeps.
  int batch_priority = 0;
  const auto next = [&](bool starts_batch) -> std::shared_ptr<Build> {
    const std::lock_guard lock(mutex_);
    if (is_ending_ || queue_.empty()) return nullptr;
    const int priority = queue_.begin()->first.first;
    if (!starts_batch && priority != batch_priority) return nullptr;
    batch_priority = priority;
    std::shared_ptr<Build> build = take(queue_.begin()).build;
    build->in_background = true;
    // Such work runs beside the application's own, which should not be slowed.
    build->takes_all_cores = priority != -static_cast<int>(Priority::background);
    return build;
  };
  for (;;) {
    {
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [this] { return is_ending_ || !queue_.empty(); });
      if (is_ending_) return;
    }
    run_builds(backend_, {next, default_batch_size, [this] { return is_ending_.load(); }});
  }
}

}  // namespace kiln::detail
