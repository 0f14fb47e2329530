#pragma once

#include <kiln/replay.h>

namespace kiln::detail {

/// A back end's part of a Replay. The steps outlive it. One thread at a time.
class Recording {
 public:
  Recording() = default;
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  virtual ~Recording() = default;

  virtual std::size_t launch_count() const noexcept = 0;
  virtual bool uses_command_buffers() const noexcept = 0;
  /// Without `wants_event`, the result may be empty.
  virtual Event launch(const EventList& after, bool wants_event) = 0;
};

}  // namespace kiln::detail
