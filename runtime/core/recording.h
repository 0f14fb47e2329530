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
  /// Without `wants_event`, the result may be empty unless a step may have met a bad index.
  virtual Event launch(const EventList& after, bool wants_event) = 0;
  /// For a step of the last launch.
  virtual bool may_have_met_bad_index(std::size_t step) const = 0;
};

}  // namespace kiln::detail
