#include "runtime/opencl/pending_uses.h"

#include <algorithm>
#include <mutex>

#include "runtime/core/tensor_view.h"
#include "runtime/opencl/memory.h"

namespace kiln::opencl {
namespace {

using detail::TensorView;
using detail::unflushed_native;

/// One mutex for all buffers costs a launch less than one for each. Nobody waits for a device under it.
struct UseClock {
  /// Call it under the mutex, for each use that is noted. `queue` is null unless it is in order.
  std::uint64_t tick(cl_command_queue queue) {
    const std::uint64_t next = now.load(std::memory_order_relaxed) + 1;
    if (next == 1 || queue != only_queue.load(std::memory_order_relaxed))
      only_queue = next == 1 ? queue : nullptr;
    now.store(next, std::memory_order_release);
    return next;
  }

  std::mutex mutex;
  std::atomic<std::uint64_t> now = 0;
  /// The in-order queue that all launches of the process have gone to, if there is one.
  std::atomic<cl_command_queue> only_queue = nullptr;
};

UseClock& use_clock() {
  // It is never destroyed, as static objects may launch.
  static auto* const clock = new UseClock;
  return *clock;
}

std::vector<PendingUse>& uses_of(const TensorView& view) {
  return history_of(view.storage).uses.list;
}

bool meets(const PendingUse& use, const TensorView& view) {
  return use.begin < view.end && view.begin < use.end;
}

const Event& event_of(PendingUse& use, EventPool& events) {
  if (use.event.is_empty()) use.event = events.adopt(WaitList().enqueue_marker(use.queue()));
  return use.event;
}

bool has_ended(const PendingUse& use) {
  return !use.event.is_empty() && status_of(unflushed_native(use.event)) <= CL_COMPLETE;
}

/// Keeps the list short where queues come and go.
void append_use(std::vector<PendingUse>& uses, PendingUse use, EventPool& events) {
  if (uses.size() == uses.capacity()) {
    std::erase_if(uses, has_ended);
    // These can go next time.
    for (PendingUse& old : uses) detail::Access::completion(event_of(old, events))->flush();
  }
  uses.push_back(std::move(use));
}

template <typename Visit>
void for_each_operand(const Operands& operands, const Visit& visit) {
  // An empty tensor may be of any device.
  const auto visit_bytes = [&](const Tensor& tensor, bool writes) {
    if (const TensorView& view = view_of(tensor); view.begin != view.end) visit(view, writes);
  };
  for (const Tensor& input : operands.inputs) visit_bytes(input, false);
  for (const Tensor& output : operands.outputs) visit_bytes(output, true);
  if (operands.workspace != nullptr) visit_bytes(*operands.workspace, true);
}

}  // namespace

void CommandOrder::add_waits(const Operands& operands, WaitList& waits) {
  UseClock& clock = use_clock();
  began_at_ = clock.now;
  if (clock.only_queue == queue_) return;
  const std::lock_guard lock(clock.mutex);
  for_each_operand(operands,
                   [&](const TensorView& view, bool writes) { await_conflicts(view, writes, waits); });
}

void CommandOrder::add_waits(const TensorView& view, bool writes, WaitList& waits) {
  UseClock& clock = use_clock();
  const std::lock_guard lock(clock.mutex);
  began_at_ = clock.now;
  await_conflicts(view, writes, waits);
}

void CommandOrder::await_conflicts(const TensorView& view, bool writes, WaitList& waits) const {
  std::vector<PendingUse>& uses = uses_of(view);
  for (auto use = uses.begin(); use != uses.end();) {
    const bool conflicts =
        !(is_in_order_ && use->queue() == queue_) && (writes || use->writes) && meets(*use, view);
    const cl_int status = conflicts ? status_of(unflushed_native(event_of(*use, events_))) : CL_QUEUED;
    if (conflicts && status > CL_COMPLETE) waits.add(queue_, use->event);
    if (status < CL_COMPLETE && !writes) fail_with_status(status, "finish a launch");
    use = status <= CL_COMPLETE ? uses.erase(use) : use + 1;
  }
}

void CommandOrder::note_launch(const Operands& operands, const Event& launch) const {
  const Event none;
  const Event& event = unflushed_native(launch) != nullptr ? launch : none;
  UseClock& clock = use_clock();
  const std::lock_guard lock(clock.mutex);
  const std::uint64_t now = clock.tick(is_in_order_ ? queue_ : nullptr);
  for_each_operand(operands,
                   [&](const TensorView& view, bool writes) { note_use(view, writes, event, now); });
}

void CommandOrder::note_use(const TensorView& view, bool writes, const Event& event,
                            std::uint64_t now) const {
  std::vector<PendingUse>& uses = uses_of(view);
  PendingUse* merged = nullptr;
  for (PendingUse& use : uses) {
    if (use.queue() != queue_ || use.writes != writes) continue;
    // Ranges stay apart while there is room, so that other queues can use the bytes between them.
    if (meets(use, view) || (merged == nullptr && uses.size() >= PendingUses::usual_count)) merged = &use;
  }
  if (merged == nullptr)
    return append_use(uses, {cl::CommandQueue(queue_, true), writes, view.begin, view.end, event, now},
                      events_);
  // Another thread's launch may have been noted first, and yet be later in the queue.
  const bool is_later = merged->noted_at <= began_at_ && (is_in_order_ || (writes && meets(*merged, view)));
  if (merged->noted_at != now && !(event.is_empty() && merged->event.is_empty()))
    merged->event = is_later ? event : Event();
  merged->begin = std::min(merged->begin, view.begin);
  merged->end = std::max(merged->end, view.end);
  merged->noted_at = now;
}

void CommandOrder::note_transfer(const TensorView& view, bool writes) const {
  const std::lock_guard lock(use_clock().mutex);
  std::vector<PendingUse>& uses = uses_of(view);
  for (const PendingUse& use : uses) {
    if (writes || !use.writes || !meets(use, view) || use.event.is_empty()) continue;
    if (const cl_int status = status_of(unflushed_native(use.event)); status < CL_COMPLETE)
      fail_with_status(status, "finish a launch");
  }
  if (!is_in_order_) return;
  // The transfer came after all that its queue held.
  std::erase_if(uses,
                [&](const PendingUse& use) { return use.queue() == queue_ && use.noted_at <= began_at_; });
}

Event pending_event(EventPool& events, const TensorView& view, bool with_readers) {
  std::vector<Event> found;
  {
    const std::lock_guard lock(use_clock().mutex);
    for (PendingUse& use : uses_of(view)) {
      if ((with_readers || use.writes) && meets(use, view)) found.push_back(event_of(use, events));
    }
  }
  if (found.size() > 1)
    std::erase_if(found,
                  [](const Event& event) { return status_of(unflushed_native(event)) == CL_COMPLETE; });
  if (found.empty()) return {};
  // A handle of its own does not report a bad index in what a launch wrote elsewhere.
  if (found.size() == 1) return events.adopt(cl::Event(unflushed_native(found.front()), true));
  // In any queue that is in use, a marker would wait for other work and hold up more.
  const cl::CommandQueue queue = events.make_queue();
  WaitList waits;
  for (const Event& event : found) waits.add(queue(), event);
  return events.adopt(waits.enqueue_marker(queue()));
}

void add_foreign_write(EventPool& events, const TensorView& view, const Event& write) {
  if (unflushed_native(write) == nullptr || write.done()) return;
  UseClock& clock = use_clock();
  const std::lock_guard lock(clock.mutex);
  append_use(uses_of(view), {{}, true, view.begin, view.end, write, clock.tick(nullptr)}, events);
}

}  // namespace kiln::opencl
