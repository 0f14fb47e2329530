#include "cache/lease.h"

#include <fcntl.h>

#include "cache/digest.h"

namespace kiln::cache {
namespace {

// Each key has a range this long, after a first one that is left to the crash marks.
constexpr std::int64_t lease_room = std::int64_t{1} << 16;
constexpr std::chrono::milliseconds heartbeat{200};
constexpr std::chrono::seconds longest_silence{3};
constexpr std::chrono::seconds longest_lease{60};

std::int64_t start_of(std::string_view key) {
  static_assert(sizeof(off_t) == 8);
  return (1 + std::stoll(digest({key}).substr(0, 11), nullptr, 16)) * lease_room;
}

}  // namespace

Leases::~Leases() {
  if (!heartbeat_thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  wake_.notify_one();
  heartbeat_thread_.join();
}

bool Leases::take(std::string_view key) {
  const std::int64_t start = start_of(key);
  const std::lock_guard lock(mutex_);
  if (!file_.try_lock(start, 1)) return false;
  starts_.insert(start);
  try {
    if (!heartbeat_thread_.joinable()) heartbeat_thread_ = std::thread([this] { send_heartbeats(); });
  } catch (const std::system_error&) {
    // Without a heartbeat, others only stop waiting sooner.
  }
  return true;
}

void Leases::give_up(std::string_view key) {
  const std::int64_t start = start_of(key);
  const std::lock_guard lock(mutex_);
  file_.unlock(start, lease_room);
  starts_.erase(start);
}

void Leases::send_heartbeats() {
  std::unique_lock lock(mutex_);
  for (std::int64_t length = 2; length < lease_room; ++length) {
    if (wake_.wait_for(lock, heartbeat, [this] { return is_ending_; })) return;
    for (const std::int64_t start : starts_) file_.try_lock(start, length);
  }
}

LeaseWatch::LeaseWatch(std::filesystem::path file, std::string_view key)
    : file_(std::move(file)), start_(start_of(key)) {}

LeaseWatch::State LeaseWatch::poll() {
  const std::optional<std::int64_t> length = LockFile(file_).lock_at(start_);
  if (!length) return State::free;
  const Clock::time_point now = Clock::now();
  if (*length != length_) last_sign_ = now;
  length_ = *length;
  return now - last_sign_ > longest_silence || now - began_ > longest_lease ? State::stuck : State::held;
}

}  // namespace kiln::cache
