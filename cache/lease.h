// A lease tells other threads and processes that someone is already compiling a key. It is a lock on a range
// of a file, so it ends when its holder dies. A living holder makes the range grow, which tells it from one
// that has been stopped, and needs no disk space.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

#include "cache/lock_file.h"

namespace kiln::cache {

/// The leases of one holder. They end with it.
class Leases {
 public:
  explicit Leases(const std::filesystem::path& file) : file_(file) {}
  Leases(const Leases&) = delete;
  Leases& operator=(const Leases&) = delete;
  ~Leases();

  /// False if someone else holds it.
  bool take(std::string_view key);
  void give_up(std::string_view key);

 private:
  void send_heartbeats();

  LockFile file_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::set<std::int64_t> starts_;
  bool is_ending_ = false;
  std::thread heartbeat_thread_;
};

/// Follows someone else's lease.
class LeaseWatch {
 public:
  enum class State {
    free,
    held,
    stuck,  ///< The holder has been silent for 3 seconds, or has taken a minute.
  };

  LeaseWatch(std::filesystem::path file, std::string_view key);
  State poll();

 private:
  using Clock = std::chrono::steady_clock;

  std::filesystem::path file_;
  std::int64_t start_;
  std::int64_t length_ = 0;
  Clock::time_point began_ = Clock::now();
  Clock::time_point last_sign_ = began_;
};

}  // namespace kiln::cache
