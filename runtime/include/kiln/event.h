#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <vector>

#include <kiln/export.h>
#include <kiln/internal.h>
#include <kiln/opencl_handles.h>

namespace kiln {

/// The handle of one launch. Copies share it, and dropping it cancels nothing.
class KILN_API Event {
 public:
  /// An event that has already happened.
  Event() = default;
  Event(const Event& other) noexcept;
  Event(Event&& other) noexcept;
  Event& operator=(Event other) noexcept;
  ~Event() {
    if (completion_ != nullptr) release();
  }

  /// Blocks until the launch ends. Throws IndexError if it met a bad index or its inputs depend on one, and
  /// Error if the device failed.
  void wait() const;
  /// Whether wait() would return, or throw, at once.
  bool done() const;
  /// Whether it is like a default Event, with nothing to wait for or to report.
  bool is_empty() const noexcept { return completion_ == nullptr; }
  /// Valid while this Event lives, so not for a temporary one; null if there is none. It flushes the
  /// launch's queue, so any other queue may wait for the result. It is the event of the plan's last kernel,
  /// so its profiling times cover only that one: `profile` times a whole plan.
  cl_event native() const& noexcept;
  cl_event native() const&& = delete;

 private:
  friend detail::Access;
  /// Takes over one reference.
  explicit Event(detail::Completion* completion) noexcept : completion_(completion) {}
  void release() noexcept;

  detail::Completion* completion_ = nullptr;
};

/// Events to wait for. It keeps its own copies, and holds up to four without allocating.
class KILN_API EventList {
 public:
  EventList() = default;
  EventList(std::initializer_list<Event> events) { assign(events.begin(), events.size()); }
  EventList(const std::vector<Event>& events) { assign(events.data(), events.size()); }

  const Event* begin() const noexcept { return many_.empty() ? few_.data() : many_.data(); }
  const Event* end() const noexcept { return begin() + (many_.empty() ? few_count_ : many_.size()); }

 private:
  void assign(const Event* events, std::size_t count);

  std::array<Event, 4> few_;
  std::size_t few_count_ = 0;
  std::vector<Event> many_;
};

}  // namespace kiln
