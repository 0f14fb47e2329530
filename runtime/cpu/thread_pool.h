#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include <kiln/runtime.h>

namespace kiln::cpu {

/// Persistent workers, or the caller's own.
class ThreadPool {
 public:
  explicit ThreadPool(const RuntimeOptions& options);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// The calling thread included.
  int size() const { return size_; }
  /// Calls `task(0)` to `task(count - 1)`, and returns when all have. If another thread has the workers,
  /// this one does all the work itself.
  void run(std::size_t count, const std::function<void(std::size_t)>& task);

 private:
  void stop();
  void serve(int member);
  void take_tasks(int member);

  /// Each member starts on a range of its own, so that it meets the same memory from one op to the next.
  struct alignas(64) Share {
    std::atomic<std::size_t> next = 0;
    std::size_t end = 0;
  };

  int size_;
  decltype(RuntimeOptions::parallel_for) borrowed_;
  std::mutex owner_;
  std::vector<Share> shares_;
  const std::function<void(std::size_t)>* task_ = nullptr;
  /// Odd while a round is open for workers to join.
  std::atomic<std::uint32_t> round_ = 0;
  std::atomic<int> joined_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace kiln::cpu
