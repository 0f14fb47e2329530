#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "runtime/remote/tier.h"
#include "tools/fleet/metrics.h"
#include "tools/fleet/reply_cache.h"
#include "tools/fleet/worker.h"

namespace kiln::tools {

/// Gets each op once, however many ask: from the remote store if there is one, or else from a worker.
/// Thread-safe.
class CompileQueue {
 public:
  /// Starts one worker, to learn the device. The others start when they are needed.
  /// `most_waiting` counts ops, and `most_waiters` requests, each of which holds a connection.
  CompileQueue(WorkerSettings settings, std::size_t jobs, std::size_t most_waiting, std::size_t most_waiters,
               ReplyCache& replies, Metrics& metrics);
  CompileQueue(const CompileQueue&) = delete;
  CompileQueue& operator=(const CompileQueue&) = delete;
  ~CompileQueue() { close(); }

  const std::string& fingerprint() const { return fingerprint_; }
  /// Takes an entry with its key and the key's parts.
  void submit(const cache::PlanEntry& wanted, const Respond& respond);

  /// Turns away what waits and what comes later, and returns when the compiles under way have been answered.
  void close();
  bool is_closed() const { return is_closed_; }

 private:
  using Clock = std::chrono::steady_clock;
  struct Failure {
    int times = 0;
    Clock::time_point last = {};
    Reply reply = {};
  };

  // These need the mutex.
  std::optional<Reply> refusal_of(const std::string& key) const;
  void answer(const std::string& key, const Reply& reply);
  void note_outcome(const std::string& key, const Reply& reply);

  void work(std::unique_ptr<Worker> worker);
  Reply obtain(const cache::PlanEntry& wanted, std::unique_ptr<Worker>& worker);
  std::optional<cache::CachedProgram> fetch(const cache::PlanEntry& wanted);
  cache::CachedProgram compile(const cache::PlanEntry& wanted, std::unique_ptr<Worker>& worker);

  const WorkerSettings settings_;
  const std::size_t most_waiting_;
  const std::size_t most_waiters_;
  ReplyCache& replies_;
  Metrics& metrics_;
  const std::unique_ptr<detail::RemoteTier> store_;
  std::string fingerprint_;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<cache::PlanEntry> waiting_;
  std::size_t idle_threads_;
  /// By key, for the ops that wait and for those under way.
  std::map<std::string, std::vector<Respond>> waiters_;
  std::size_t waiter_count_ = 0;
  std::map<std::string, Failure> failures_;
  std::atomic<bool> is_closed_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace kiln::tools
