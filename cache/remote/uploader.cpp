#include "cache/remote/uploader.h"

#include <utility>

namespace kiln::cache {

Uploader::~Uploader() {
  if (!thread_.joinable()) return;
  std::unique_lock lock(mutex_);
  is_ending_ = true;
  changed_.notify_all();
  if (!changed_.wait_for(lock, remote_.settings().timeout,
                         [this] { return waiting_.empty() && !is_sending_; }))
    is_cancelled_ = true;
  lock.unlock();
  thread_.join();
}

void Uploader::add(CachedProgram cached) {
  constexpr std::size_t most_waiting_bytes = std::size_t{64} << 20U;
  std::unique_lock lock(mutex_);
  if (waiting_bytes_ > most_waiting_bytes) {
    lock.unlock();
    return on_result_("it takes them more slowly than they come");
  }
  try {
    if (!thread_.joinable()) thread_ = std::thread([this] { work(); });
  } catch (const std::system_error& error) {
    lock.unlock();
    return on_result_(error.what());
  }
  waiting_bytes_ += cached.bytes();
  waiting_.push_back(std::move(cached));
  changed_.notify_all();
}

void Uploader::work() {
  for (std::unique_lock lock(mutex_);;) {
    changed_.wait(lock, [this] { return is_ending_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    const std::vector<CachedProgram> programs = std::exchange(waiting_, {});
    waiting_bytes_ = 0;
    is_sending_ = true;
    lock.unlock();
    std::string fault;
    try {
      remote_.push(programs, [this] { return is_cancelled_.load(); });
    } catch (const std::exception& error) {
      fault = error.what();
    }
    on_result_(fault);
    lock.lock();
    is_sending_ = false;
    changed_.notify_all();
  }
}

}  // namespace kiln::cache
