#pragma once

#include <kiln/opencl_handles.h>

namespace kiln {

namespace detail {
class Completion;
}

/// The handle of one launch. Copies share it, and dropping it cancels nothing.
class Event {
 public:
  /// An event that has already happened.
  Event() = default;
  /// Takes over one reference.
  explicit Event(detail::Completion* completion) noexcept : completion_(completion) {}
  Event(const Event& other) noexcept;
  Event(Event&& other) noexcept;
  Event& operator=(Event other) noexcept;
  ~Event();

  /// Blocks until the launch ends. Throws IndexError if it met a bad index, and Error if the device failed.
  void wait() const;
  /// Whether wait() would return, or throw, at once.
  bool done() const;
  /// Valid while this Event lives; null if there is none.
  cl_event native() const noexcept;

 private:
  detail::Completion* completion_ = nullptr;
};

}  // namespace kiln
