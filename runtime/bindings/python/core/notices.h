#pragma once

#include <atomic>
#include <cstdio>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <variant>

#include <kiln/compile.h>

namespace kiln::python {

/// A runtime's warnings and log, kept until a Python thread collects them. So Kiln's threads never need the
/// GIL, which an exiting interpreter would not give them.
class Notices {
 public:
  using Notice = std::variant<std::string, LogEntry>;

  Notices() = default;
  Notices(const Notices&) = delete;
  Notices& operator=(const Notices&) = delete;
  ~Notices() {
    for (const Notice& notice : waiting_) {
      if (const auto* text = std::get_if<std::string>(&notice))
        std::fprintf(stderr, "kiln: warning: %s\n", text->c_str());
    }
  }

  bool is_empty() const noexcept { return count_.load(std::memory_order_relaxed) == 0; }

  void add(Notice notice) {
    const std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(notice));
    ++count_;
  }

  std::optional<Notice> take() {
    if (is_empty()) return std::nullopt;
    const std::lock_guard lock(mutex_);
    if (waiting_.empty()) return std::nullopt;
    Notice first = std::move(waiting_.front());
    waiting_.pop_front();
    --count_;
    return first;
  }

 private:
  std::mutex mutex_;
  std::deque<Notice> waiting_;
  std::atomic<std::size_t> count_ = 0;
};

}  // namespace kiln::python
