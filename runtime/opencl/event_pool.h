#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "generator/schedule/launch.h"
#include "runtime/core/completion.h"
#include "runtime/opencl/cl.h"

namespace kiln::opencl {

class EventPool;

/// A launch's cl_event, and the record on the device where its kernels report a bad index.
class PooledEvent final : public detail::Completion {
 public:
  PooledEvent(cl_mem fault_log, cl_uint fault_record) : log(fault_log), record(fault_record) {}

  void wait() const override;
  bool done() const override;
  cl_event native() const noexcept override { return event(); }
  void flush() const noexcept override;
  void report() const override;
  void recycle() noexcept override;

  cl_mem log;
  const cl_uint record;
  /// Counts the record's uses. A fault stamps it there, so the record never needs clearing.
  cl_uint serial = 0;
  /// Null for a launch whose caller wanted no event.
  cl::Event event;

 private:
  friend class EventPool;
  std::shared_ptr<EventPool> pool_;
  mutable std::atomic<bool> is_flushed_ = false;
  FaultRecord fault_{};  ///< Valid once the verdict is `bad_index`.

  // The pool's mutex guards these.
  PooledEvent* next_free_ = nullptr;
  std::size_t place_in_unread_ = 0;
  /// Ends after a launch that has no event.
  cl::Event marker_;
};

/// Hands out events without allocating, and grows by a page when all are in use. Thread-safe.
class EventPool : public std::enable_shared_from_this<EventPool> {
 public:
  /// `queue` is the runtime's own.
  explicit EventPool(cl::CommandQueue queue);

  /// The result has one reference, for an Event to take over.
  PooledEvent& take();
  /// A handle for any command of the context.
  Event adopt(cl::Event event);
  /// A new in-order queue on the runtime's device.
  cl::CommandQueue make_queue(cl_command_queue_properties properties = 0) const;
  /// Call it once a launch that checks indices is enqueued. The launch must have its `event`, unless it is
  /// in the runtime's own queue.
  void expect_verdict(PooledEvent& launch);
  /// Throws, and clears, the first fault since the last check.
  void check();

 private:
  friend class PooledEvent;
  /// Reads the records of all launches that are known to have ended. It needs `log_mutex_`.
  void read_verdicts();
  void put_back(PooledEvent& event) noexcept;

  // These need `mutex_`.
  void add_page();
  void append_free(PooledEvent& event) noexcept;
  void note_ended_launches();
  void remove_from_unread(const PooledEvent& launch) noexcept;

  const cl::CommandQueue queue_;
  const cl::Context context_;
  /// Reads of the logs must wait behind neither the caller's work nor a compile.
  const cl::CommandQueue log_queue_;

  /// It is held across a read of the logs, and guards the scratch for one.
  std::mutex log_mutex_;
  std::vector<std::pair<PooledEvent*, cl_uint>> ended_;  ///< Each with its serial.
  std::vector<FaultRecord> page_;

  std::mutex mutex_;
  std::vector<cl::Buffer> logs_;
  std::deque<PooledEvent> events_;
  /// The longest unused goes first, since a launch whose handle was dropped may not have ended.
  PooledEvent* free_ = nullptr;
  PooledEvent* last_free_ = nullptr;
  /// The launches whose verdicts something still depends on.
  std::vector<PooledEvent*> unread_;
  std::size_t launches_since_poll_ = 0;
};

}  // namespace kiln::opencl
