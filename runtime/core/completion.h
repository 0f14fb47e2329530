#pragma once

#include <atomic>
#include <cstdint>

#include <kiln/event.h>

#include "generator/base/access.h"

namespace kiln::detail {

/// What an Event points to. It counts its own references so that launches can draw on a pool.
class Completion {
 public:
  /// What the host knows of the launch's indices. A launch without any is `clean` from the start.
  enum class Verdict : std::uint8_t { clean, running, ended_unread, bad_index };

  Completion() = default;
  Completion(const Completion&) = delete;
  Completion& operator=(const Completion&) = delete;
  virtual ~Completion() = default;

  virtual void wait() const = 0;
  virtual bool done() const = 0;
  virtual cl_event native() const noexcept = 0;
  /// Sends the launch to the device, without which no other queue may wait for it.
  virtual void flush() const noexcept {}
  /// Throws the launch's bad index, if it met one. The launch must have ended.
  virtual void report() const { wait(); }
  /// Called when the last reference goes.
  virtual void recycle() noexcept = 0;

  void note_ended() const {
    Verdict expected = Verdict::running;
    verdict.compare_exchange_strong(expected, Verdict::ended_unread);
  }

  std::atomic<int> references = 0;
  mutable std::atomic<Verdict> verdict = Verdict::clean;
  /// Whether this is an IndexChecks.
  bool is_set_of_checks = false;
};

/// As Event::native, for Kiln's own wait lists, which flush only where they must.
inline cl_event unflushed_native(const Event& event) noexcept {
  return event.is_empty() ? nullptr : Access::completion(event)->native();
}

}  // namespace kiln::detail
