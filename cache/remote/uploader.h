#pragma once

#include <atomic>
#include <condition_variable>
#include <thread>

#include "cache/remote/remote.h"

namespace kiln::cache {

/// Pushes programs on a thread of its own. Those that fail, or find 64 MiB waiting, are dropped.
class Uploader {
 public:
  /// `on_result` hears of each push: why it failed, or nothing. It may be called on either thread.
  Uploader(const RemoteSettings& settings, std::function<void(const std::string&)> on_result)
      : remote_(settings), on_result_(std::move(on_result)) {}
  Uploader(const Uploader&) = delete;
  Uploader& operator=(const Uploader&) = delete;
  /// Waits for what is left, for the length of the remote's timeout.
  ~Uploader();

  void add(CachedProgram cached);

 private:
  void work();

  Remote remote_;
  const std::function<void(const std::string&)> on_result_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<CachedProgram> waiting_;
  std::size_t waiting_bytes_ = 0;
  bool is_sending_ = false;
  bool is_ending_ = false;
  std::atomic<bool> is_cancelled_ = false;
  std::thread thread_;
};

}  // namespace kiln::cache
