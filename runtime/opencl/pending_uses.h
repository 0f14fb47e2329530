// Keeps the commands that use a buffer in order across queues. A command waits for the earlier ones that
// write its bytes, and if it writes, for those that read them. An in-order queue needs no help with its own.
#pragma once

#include <cstdint>
#include <vector>

#include <kiln/list.h>
#include <kiln/tensor.h>

#include "runtime/opencl/event_pool.h"
#include "runtime/opencl/wait_list.h"

namespace kiln::opencl {

/// Launches of one queue that may still read, or write, a range of a buffer.
struct PendingUse {
  cl::CommandQueue queue;  ///< Null for a command of the caller's own.
  bool writes;
  std::uintptr_t begin;
  std::uintptr_t end;
  /// Ends after them all. Launches without an event get a marker here only when another queue needs one.
  Event event;
  std::uint64_t noted_at;
};

/// One buffer's. It has room for the usual uses, so that launches need not allocate.
struct PendingUses {
  static constexpr std::size_t usual_count = 6;
  PendingUses() { list.reserve(usual_count); }

  std::vector<PendingUse> list;
};

struct Operands {
  List<Tensor> inputs;
  List<Tensor> outputs;
  const Tensor* workspace = nullptr;
};

/// Orders one launch or transfer. Threads may each have one on the same buffers.
class CommandOrder {
 public:
  CommandOrder(EventPool& events, cl_command_queue queue, bool is_in_order)
      : events_(events), queue_(queue), is_in_order_(is_in_order) {}

  /// Before the command is enqueued: adds what it must wait for.
  void add_waits(const Operands& operands, WaitList& waits);
  void add_waits(const detail::TensorView& view, bool writes, WaitList& waits);

  /// After a launch is enqueued. `launch` need not have a cl_event.
  void note_launch(const Operands& operands, const Event& launch) const;
  /// After a blocking transfer. For a read, it throws if the device failed to write the values.
  void note_transfer(const detail::TensorView& view, bool writes) const;

 private:
  // These need the mutex of all uses.
  void await_conflicts(const detail::TensorView& view, bool writes, WaitList& waits) const;
  void note_use(const detail::TensorView& view, bool writes, const Event& event, std::uint64_t now) const;

  EventPool& events_;
  cl_command_queue queue_;
  bool is_in_order_;
  /// Uses that were noted up to this time were enqueued before the command.
  std::uint64_t began_at_ = 0;
};

/// One event for the view's pending writes, and perhaps reads. Empty if there are none.
Event pending_event(EventPool& events, const detail::TensorView& view, bool with_readers);
void add_foreign_write(EventPool& events, const detail::TensorView& view, const Event& write);

}  // namespace kiln::opencl
