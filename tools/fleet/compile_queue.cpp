#include "tools/fleet/compile_queue.h"

#include <utility>

#include "generator/base/fail.h"
#include "runtime/core/stopwatch.h"
#include "tools/common/messages.h"

namespace kiln::tools {
namespace {

Reply closed_reply() {
  return Reply::text(503, "the server is shutting down");
}

}  // namespace

CompileQueue::CompileQueue(WorkerSettings settings, std::size_t jobs, std::size_t most_waiting,
                           std::size_t most_waiters, ReplyCache& replies, Metrics& metrics)
    : settings_(std::move(settings)),
      most_waiting_(most_waiting),
      most_waiters_(most_waiters),
      replies_(replies),
      metrics_(metrics),
      store_(detail::open_remote_tier(settings_.runtime, detail::Warnings::at_each_pause)),
      idle_threads_(jobs) {
  auto first = std::make_unique<Worker>(settings_);
  fingerprint_ = first->fingerprint();
  try {
    while (threads_.size() < jobs)
      threads_.emplace_back(&CompileQueue::work, this, std::exchange(first, nullptr));
  } catch (...) {
    close();
    throw;
  }
}

std::optional<Reply> CompileQueue::refusal_of(const std::string& key) const {
  // Otherwise a whole fleet would take turns to crash the driver with one op.
  constexpr int most_failures = 3;
  if (is_closed_) return closed_reply();
  const auto failure = failures_.find(key);
  if (failure != failures_.end() && failure->second.times >= most_failures &&
      Clock::now() - failure->second.last < std::chrono::minutes(1))
    return failure->second.reply;
  if (waiting_.size() >= most_waiting_ + idle_threads_)
    return Reply::text(429, "too many ops wait to be compiled");
  return std::nullopt;
}

void CompileQueue::answer(const std::string& key, const Reply& reply) {
  for (const Respond& respond : waiters_[key]) respond(reply);
  waiter_count_ -= waiters_[key].size();
  waiters_.erase(key);
}

void CompileQueue::note_outcome(const std::string& key, const Reply& reply) {
  constexpr std::size_t most_remembered = 1024;
  if (reply.status == 200) {
    failures_.erase(key);
    return;
  }
  if (failures_.size() >= most_remembered) failures_.clear();
  Failure& failure = failures_[key];
  failure = {failure.times + 1, Clock::now(), reply};
}

void CompileQueue::submit(const cache::PlanEntry& wanted, const Respond& respond) {
  const std::lock_guard lock(mutex_);
  if (waiter_count_ >= most_waiters_) {
    respond(Reply::text(429, "too many requests wait for compiles"));
  } else if (const auto found = waiters_.find(wanted.key); found != waiters_.end()) {
    ++waiter_count_;
    found->second.push_back(respond);
    ++metrics_.shared_requests;
  } else if (const std::optional<Reply> refusal = refusal_of(wanted.key)) {
    respond(*refusal);
  } else {
    ++waiter_count_;
    waiting_.push_back(wanted);
    waiters_[wanted.key].push_back(respond);
    metrics_.queue_length = waiting_.size();
    wake_.notify_one();
  }
}

void CompileQueue::close() {
  {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    for (const cache::PlanEntry& wanted : std::exchange(waiting_, {})) answer(wanted.key, closed_reply());
    metrics_.queue_length = 0;
  }
  wake_.notify_all();
  for (std::thread& thread : std::exchange(threads_, {})) thread.join();
}

void CompileQueue::work(std::unique_ptr<Worker> worker) {
  for (std::unique_lock lock(mutex_);;) {
    wake_.wait(lock, [this] { return is_closed_ || !waiting_.empty(); });
    if (is_closed_) return;
    const cache::PlanEntry wanted = std::move(waiting_.front());
    waiting_.pop_front();
    metrics_.queue_length = waiting_.size();
    --idle_threads_;
    ++metrics_.busy_workers;
    lock.unlock();
    const Reply reply = obtain(wanted, worker);
    lock.lock();
    --metrics_.busy_workers;
    ++idle_threads_;
    note_outcome(wanted.key, reply);
    answer(wanted.key, reply);
  }
}

Reply CompileQueue::obtain(const cache::PlanEntry& wanted, std::unique_ptr<Worker>& worker) {
  try {
    // It may have been finished between the client's look-up and its turn.
    if (SharedText body = replies_.plan_and_binary(wanted.key)) return {200, std::move(body)};
    // The reply does not go through the cache, which may be full, too small or broken.
    const std::optional<cache::CachedProgram> fetched = fetch(wanted);
    return {200, replies_.plan_and_binary(fetched ? *fetched : compile(wanted, worker))};
  } catch (const std::exception& error) {
    ++metrics_.failures;
    if (worker && worker->has_died()) {
      ++metrics_.worker_deaths;
      worker.reset();
    }
    warn(fmt::format("cannot compile {:.200}: {}", wanted.descriptor, error.what()));
    return Reply::text(500, error.what());
  }
}

std::optional<cache::CachedProgram> CompileQueue::fetch(const cache::PlanEntry& wanted) {
  if (!store_) return std::nullopt;
  const std::optional<cache::Fetched> found = store_->fetch(
      {wanted}, [&](const std::string& key) { return replies_.disk().find_blob(key); }, {}, true)[0];
  if (!found || replies_.disk().has_crashed(found->entry.blob_key)) return std::nullopt;
  replies_.disk().put({found->entry}, found->blob.get(), true);
  ++metrics_.store_hits;
  return cache::CachedProgram{{found->entry}, found->blob ? std::optional(*found->blob) : std::nullopt};
}

cache::CachedProgram CompileQueue::compile(const cache::PlanEntry& wanted, std::unique_ptr<Worker>& worker) {
  if (worker && !worker->is_fit_for_more()) worker.reset();
  if (!worker) worker = std::make_unique<Worker>(settings_);
  if (worker->fingerprint() != fingerprint_)
    fail(ErrorCode::device, "the server's driver has changed, so it needs a restart");
  const detail::Stopwatch watch;
  Worker::Result result = worker->build(wanted);
  if (result.took_compile) metrics_.count_compile(watch.seconds());
  if (store_) store_->upload(result.cached);
  return std::move(result.cached);
}

}  // namespace kiln::tools
