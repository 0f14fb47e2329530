#include "runtime/opencl/event_pool.h"

#include <algorithm>
#include <limits>
#include <span>
#include <utility>

#include "runtime/core/fault.h"
#include "runtime/core/index_checks.h"
#include "runtime/opencl/wait_list.h"

namespace kiln::opencl {
namespace {

using Verdict = detail::Completion::Verdict;

constexpr cl_uint records_a_page = 1024;
static_assert(sizeof(FaultRecord) == 6 * sizeof(cl_uint), "templates/helpers/report.cl counts words");

void read_records(const cl::CommandQueue& queue, cl_mem log, cl_uint first, std::span<FaultRecord> records) {
  require(clEnqueueReadBuffer(queue(), log, CL_TRUE, first * sizeof(FaultRecord), records.size_bytes(),
                              records.data(), 0, nullptr, nullptr),
          "read the fault log");
}

bool is_unread(const PooledEvent& launch) {
  const Verdict verdict = launch.verdict;
  return verdict == Verdict::running || verdict == Verdict::ended_unread;
}

}  // namespace

void PooledEvent::wait() const {
  driver_process().check();
  if (event() != nullptr) require(event.wait(), "finish a launch");
  report();
}

void PooledEvent::report() const {
  if (is_unread(*this)) {
    note_ended();
    const std::lock_guard lock(pool_->log_mutex_);
    pool_->read_verdicts();
  }
  if (verdict == Verdict::bad_index) detail::throw_fault(fault_);
}

bool PooledEvent::done() const {
  driver_process().check();
  if (event() == nullptr || status_of(event()) <= CL_COMPLETE) return true;
  flush();
  return false;
}

void PooledEvent::flush() const noexcept {
  if (event() == nullptr || driver_process().is_in_child() || is_flushed_) return;
  // If this fails, so does the launch, which its event reports.
  is_flushed_ = flush_unless_on(nullptr, event()) == CL_SUCCESS;
}

void PooledEvent::recycle() noexcept {
  if (driver_process().is_in_child()) return;
  // This may be the pool's last owner, and the pool owns this.
  const std::shared_ptr<EventPool> pool = std::move(pool_);
  pool->put_back(*this);
}

EventPool::EventPool(cl::CommandQueue queue)
    : queue_(std::move(queue)),
      context_(info<CL_QUEUE_CONTEXT>(queue_)),
      log_queue_(make_queue()),
      page_(records_a_page) {
  detail::reserve_check_sets();
  ended_.reserve(records_a_page);
  add_page();
}

cl::CommandQueue EventPool::make_queue(cl_command_queue_properties properties) const {
  return create<cl::CommandQueue>("create a queue", context_, info<CL_QUEUE_DEVICE>(queue_), properties);
}

void EventPool::add_page() {
  std::vector<FaultRecord> zeros(records_a_page);
  logs_.push_back(create<cl::Buffer>("allocate a fault log", context_,
                                     CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
                                     zeros.size() * sizeof(FaultRecord), zeros.data()));
  unread_.reserve(events_.size() + records_a_page);
  for (cl_uint record = 1; record < records_a_page; ++record) {
    append_free(events_.emplace_back(logs_.back()(), record));
  }
}

PooledEvent& EventPool::take() {
  const std::lock_guard lock(mutex_);
  if (free_ == nullptr) add_page();
  PooledEvent& event = *std::exchange(free_, free_->next_free_);
  event.pool_ = shared_from_this();
  event.references.store(1, std::memory_order_relaxed);
  event.is_flushed_.store(false, std::memory_order_relaxed);
  ++event.serial;
  return event;
}

Event EventPool::adopt(cl::Event event) {
  PooledEvent& pooled = take();
  pooled.event = std::move(event);
  return make_handle<Event>(&pooled);
}

void EventPool::put_back(PooledEvent& event) noexcept {
  // The driver's events are released after the mutex.
  cl::Event own;
  cl::Event marker;
  const std::lock_guard lock(mutex_);
  own = std::move(event.event);
  marker = std::move(event.marker_);
  if (is_unread(event)) remove_from_unread(event);
  event.verdict.store(Verdict::clean, std::memory_order_relaxed);
  // A record whose serials have run out retires.
  if (event.serial < std::numeric_limits<cl_uint>::max()) append_free(event);
}

void EventPool::append_free(PooledEvent& event) noexcept {
  event.next_free_ = nullptr;
  (free_ == nullptr ? free_ : last_free_->next_free_) = &event;
  last_free_ = &event;
}

void EventPool::remove_from_unread(const PooledEvent& launch) noexcept {
  unread_.back()->place_in_unread_ = launch.place_in_unread_;
  unread_[launch.place_in_unread_] = unread_.back();
  unread_.pop_back();
}

void EventPool::expect_verdict(PooledEvent& launch) {
  std::unique_lock lock(mutex_);
  launch.verdict.store(Verdict::running, std::memory_order_relaxed);
  launch.place_in_unread_ = unread_.size();
  unread_.push_back(&launch);
  // A loop that never reads would make its state depend on ever more launches. So the verdicts of those
  // that have ended are fetched now and then, at a cost that many launches share.
  constexpr std::size_t batch = 32;
  if (++launches_since_poll_ < std::max(batch, unread_.size() / 4) || unread_.size() < batch) return;
  launches_since_poll_ = 0;
  note_ended_launches();
  lock.unlock();
  if (const std::unique_lock reading(log_mutex_, std::try_to_lock); reading) read_verdicts();
}

void EventPool::note_ended_launches() {
  cl::Event marker;
  for (PooledEvent* launch : unread_) {
    cl_event end = launch->event() != nullptr ? launch->event() : launch->marker_();
    if (end == nullptr) {
      if (marker() == nullptr) marker = WaitList().enqueue_marker(queue_());
      launch->marker_ = marker;
    } else if (status_of(end) <= CL_COMPLETE) {
      launch->note_ended();
    }
  }
  require(clFlush(queue_()), "flush a queue");
}

void EventPool::read_verdicts() {
  std::unique_lock lock(mutex_);
  ended_.clear();
  for (PooledEvent* launch : unread_) {
    if (launch->verdict == Verdict::ended_unread) ended_.emplace_back(launch, launch->serial);
  }
  lock.unlock();
  std::ranges::sort(ended_, {},
                    [](const auto& each) { return std::pair(each.first->log, each.first->record); });
  for (auto first = ended_.begin(); first != ended_.end();) {
    cl_mem log = first->first->log;
    const auto end =
        std::find_if(first, ended_.end(), [&](const auto& each) { return each.first->log != log; });
    const cl_uint lowest = first->first->record;
    read_records(log_queue_, log, lowest, std::span(page_).first((end - 1)->first->record - lowest + 1));
    const std::lock_guard guard(mutex_);
    for (; first != end; ++first) {
      const auto [launch, serial] = *first;
      // Its last handle may have gone during the read.
      if (launch->serial != serial || !is_unread(*launch)) continue;
      remove_from_unread(*launch);
      launch->fault_ = page_[launch->record - lowest];
      launch->verdict = launch->fault_.stamp == serial ? Verdict::bad_index : Verdict::clean;
    }
  }
}

void EventPool::check() {
  const std::lock_guard one_check(log_mutex_);
  std::unique_lock lock(mutex_);
  const std::vector<cl::Buffer> logs = logs_;
  lock.unlock();
  std::optional<FaultRecord> first;
  for (const cl::Buffer& log : logs) {
    FaultRecord fault{};
    read_records(log_queue_, log(), 0, {&fault, 1});
    if (fault.stamp != FaultRecord::sticky_written) continue;
    const cl_uint cleared = 0;
    require(log_queue_.enqueueWriteBuffer(log, CL_TRUE, 0, sizeof cleared, &cleared), "clear the fault log");
    require(log_queue_.finish(), "clear the fault log");
    if (!first) first = fault;
  }
  if (first) detail::throw_fault(*first);
}

}  // namespace kiln::opencl
