#include "runtime/cpu/thread_pool.h"

#include <algorithm>
#include <chrono>

#include "generator/base/fail.h"
#include "runtime/process/cores.h"

namespace kiln::cpu {
namespace {

constexpr int most_threads = 1024;

/// Spins briefly, since the next op is usually near and a wake-up costs more than a small op does.
template <typename Condition>
bool spin_until(Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

int checked_size(int threads) {
  if (threads < 0 || threads > most_threads)
    refuse("threads must be from 1 to {}, or 0 for every core, not {}", most_threads, threads);
  return threads == 0 ? available_cores() : threads;
}

}  // namespace

ThreadPool::ThreadPool(const RuntimeOptions& options)
    : size_(checked_size(options.threads)), borrowed_(options.parallel_for), shares_(size_) {
  try {
    for (int member = 1; !borrowed_ && member < size_; ++member)
      workers_.emplace_back(&ThreadPool::serve, this, member);
  } catch (const std::exception& error) {
    stop();
    fail(ErrorCode::device, "cannot start {} threads: {}", size_, error.what());
  }
}

ThreadPool::~ThreadPool() {
  stop();
}

void ThreadPool::stop() {
  stopping_ = true;
  round_ += 2;
  round_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::take_tasks(int member) {
  for (int turn = 0; turn < size_; ++turn) {
    Share& share = shares_[(member + turn) % size_];
    for (std::size_t task = share.next++; task < share.end; task = share.next++) (*task_)(task);
  }
}

void ThreadPool::serve(int member) {
  for (std::uint32_t seen = 0; !stopping_;) {
    if (!spin_until([&] { return round_ != seen; })) round_.wait(seen);
    seen = round_;
    if (seen % 2 == 0) continue;
    // Join first and look again after, so that the owner either sees this worker or has shut it out.
    ++joined_;
    if (round_ == seen) take_tasks(member);
    --joined_;
  }
}

void ThreadPool::run(std::size_t count, const std::function<void(std::size_t)>& task) {
  if (borrowed_) return borrowed_(count, task);
  const std::unique_lock lock(owner_, std::try_to_lock);
  if (!lock) {
    for (std::size_t i = 0; i < count; ++i) task(i);
    return;
  }
  task_ = &task;
  for (int member = 0; member < size_; ++member) {
    shares_[member].next = count * member / size_;
    shares_[member].end = count * (member + 1) / size_;
  }
  ++round_;
  round_.notify_all();
  take_tasks(0);
  ++round_;
  while (!spin_until([&] { return joined_ == 0; })) std::this_thread::yield();
}

}  // namespace kiln::cpu
