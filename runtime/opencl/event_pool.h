#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/core/backend.h"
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
  void recycle() noexcept override;

  cl_mem log;
  const cl_uint record;
  /// Counts the record's uses. A fault stamps it there, so the record never needs clearing.
  cl_uint serial = 0;
  bool may_fault = false;
  cl::Event event;

 private:
  friend class EventPool;
  std::shared_ptr<EventPool> pool_;
  PooledEvent* next_free_ = nullptr;
};

/// Hands out events without allocating, and grows by a page when all are in use.
class EventPool : public std::enable_shared_from_this<EventPool> {
 public:
  EventPool(cl::Context context, cl::CommandQueue side_queue);

  /// The result has one reference, for an Event to take over.
  PooledEvent& take();
  /// Throws, and clears, the first fault since the last check.
  void check();

 private:
  friend class PooledEvent;
  void add_page();
  void append_free(PooledEvent& event) noexcept;
  void put_back(PooledEvent& event) noexcept;

  cl::Context context_;
  cl::CommandQueue side_queue_;
  std::mutex mutex_;
  std::mutex check_mutex_;
  std::vector<cl::Buffer> logs_;
  std::deque<PooledEvent> events_;
  /// The longest unused goes first, since a launch whose handle was dropped may not have ended.
  PooledEvent* free_ = nullptr;
  PooledEvent* last_free_ = nullptr;
};

}  // namespace kiln::opencl
