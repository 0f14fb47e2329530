#include "runtime/opencl/event_pool.h"

#include <limits>
#include <utility>

#include "runtime/core/fault.h"
#include "runtime/opencl/wait_list.h"

namespace kiln::opencl {
namespace {

constexpr cl_uint records_a_page = 1024;
static_assert(sizeof(FaultRecord) == 6 * sizeof(cl_uint), "templates/helpers/report.cl counts words");

FaultRecord read_record(const cl::CommandQueue& queue, cl_mem log, cl_uint record) {
  FaultRecord fault{};
  require(clEnqueueReadBuffer(queue(), log, CL_TRUE, record * sizeof fault, sizeof fault, &fault, 0, nullptr,
                              nullptr),
          "read the fault log");
  return fault;
}

}  // namespace

void PooledEvent::wait() const {
  driver_process().check();
  require(event.wait(), "finish a launch");
  if (!may_fault) return;
  const FaultRecord fault = read_record(pool_->side_queue_, log, record);
  if (fault.stamp == serial) detail::throw_fault(fault);
}

bool PooledEvent::done() const {
  driver_process().check();
  if (info<CL_EVENT_COMMAND_EXECUTION_STATUS>(event) <= CL_COMPLETE) return true;
  flush_unless_on(nullptr, event());
  return false;
}

void PooledEvent::recycle() noexcept {
  if (driver_process().is_in_child()) return;
  event = cl::Event();
  // This may be the pool's last owner, and the pool owns this.
  const std::shared_ptr<EventPool> pool = std::move(pool_);
  // A record whose serials have run out retires.
  if (serial < std::numeric_limits<cl_uint>::max()) pool->put_back(*this);
}

EventPool::EventPool(cl::Context context, cl::CommandQueue side_queue)
    : context_(std::move(context)), side_queue_(std::move(side_queue)) {
  add_page();
}

void EventPool::add_page() {
  std::vector<FaultRecord> zeros(records_a_page);
  logs_.push_back(create<cl::Buffer>("allocate a fault log", context_,
                                     CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
                                     zeros.size() * sizeof(FaultRecord), zeros.data()));
  for (cl_uint record = 1; record < records_a_page; ++record) {
    append_free(events_.emplace_back(logs_.back()(), record));
  }
}

PooledEvent& EventPool::take() {
  const std::lock_guard lock(mutex_);
  if (free_ == nullptr) add_page();
  PooledEvent& event = *std::exchange(free_, free_->next_free_);
  event.pool_ = shared_from_this();
  event.references = 1;
  event.may_fault = false;
  ++event.serial;
  return event;
}

void EventPool::put_back(PooledEvent& event) noexcept {
  const std::lock_guard lock(mutex_);
  append_free(event);
}

void EventPool::append_free(PooledEvent& event) noexcept {
  event.next_free_ = nullptr;
  (free_ == nullptr ? free_ : last_free_->next_free_) = &event;
  last_free_ = &event;
}

void EventPool::check() {
  const std::lock_guard one_check(check_mutex_);
  std::unique_lock lock(mutex_);
  const std::vector<cl::Buffer> logs = logs_;
  lock.unlock();
  std::optional<FaultRecord> first;
  for (const cl::Buffer& log : logs) {
    const FaultRecord fault = read_record(side_queue_, log(), 0);
    if (fault.stamp != FaultRecord::sticky_written) continue;
    const cl_uint cleared = 0;
    require(side_queue_.enqueueWriteBuffer(log, CL_TRUE, 0, sizeof cleared, &cleared), "clear the fault log");
    if (!first) first = fault;
  }
  if (first) detail::throw_fault(*first);
}

}  // namespace kiln::opencl
