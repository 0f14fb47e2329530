#include "runtime/opencl/executable.h"

#include <algorithm>

#include "runtime/opencl/memory.h"

namespace kiln::opencl {
namespace {

class DeviceExecutable final : public detail::Executable {
 public:
  DeviceExecutable(std::shared_ptr<Session> session, LoadedPlan plan)
      : session_(std::move(session)),
        plan_(std::move(plan)),
        own_workspace_(create_buffer(*session_, plan_.workspace_bytes)),
        may_fault_(std::ranges::any_of(
            plan_.kernels, [](const BoundKernel& kernel) { return kernel.launch().reports_faults; })) {
    constexpr std::size_t usual_wait_list = 64;
    waits_.reserve(usual_wait_list);
  }

  std::size_t workspace_bytes() const noexcept override { return plan_.workspace_bytes; }
  std::size_t launch_count() const noexcept override { return plan_.kernels.size(); }

  Event launch(List<Tensor> inputs, List<Tensor> outputs, const RunOptions& options,
               bool wants_event) override {
    cl_command_queue queue = options.queue != nullptr ? options.queue : session_->queue();
    const bool in_order = session_->runs_in_order(queue);
    waits_.clear();
    for (const Event& event : options.after) wait_for(queue, event.native());
    const bool borrows_workspace = plan_.workspace_bytes > 0 && options.workspace == nullptr;
    const cl::Event turn = borrows_workspace ? take_turn(queue, in_order) : cl::Event();
    wait_for(queue, turn());

    PooledEvent* pooled = wants_event || may_fault_ ? &session_->events->take() : nullptr;
    Event event(pooled);
    if (pooled != nullptr) pooled->may_fault = may_fault_;

    cl::Event last;
    for (BoundKernel& kernel : plan_.kernels) {
      set_arguments(kernel, inputs, outputs, options.workspace, pooled);
      const bool is_awaited = &kernel == &plan_.kernels.back() ? wants_event : !in_order;
      cl::Event done;
      require(kernel.enqueue(queue, waits_, is_awaited ? &done() : nullptr), "launch a kernel");
      last = std::move(done);
      waits_.clear();
      if (!in_order) waits_.push_back(last());
    }
    if (plan_.kernels.empty() && (wants_event || !waits_.empty())) last = marker(queue);
    session_->counters.launches += plan_.kernels.size();
    if (pooled != nullptr) pooled->event = std::move(last);
    return event;
  }

 private:
  void wait_for(cl_command_queue queue, cl_event event) {
    if (event == nullptr) return;
    flush_unless_on(queue, event);
    waits_.push_back(event);
  }

  cl::Event marker(cl_command_queue queue) const {
    cl::Event done;
    require(clEnqueueMarkerWithWaitList(queue, static_cast<cl_uint>(waits_.size()),
                                        waits_.empty() ? nullptr : waits_.data(), &done()),
            "enqueue a marker");
    return done;
  }

  /// The event, if one is needed, after which the plan's own workspace is free for `queue`.
  cl::Event take_turn(cl_command_queue queue, bool in_order) {
    cl::Event free;
    if (workspace_queue_() == queue && in_order) return free;
    if (workspace_queue_() != nullptr)
      require(workspace_queue_.enqueueMarkerWithWaitList(nullptr, &free), "enqueue a marker");
    workspace_queue_ = cl::CommandQueue(queue, true);
    return free;
  }

  void set_arguments(BoundKernel& kernel, List<Tensor> inputs, List<Tensor> outputs, const Tensor* workspace,
                     const PooledEvent* faults) const {
    bool aligned = true;
    const std::vector<BufferArgument>& arguments = kernel.launch().buffers;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const BufferArgument& argument = arguments[i];
      const Tensor* tensor = workspace;
      if (argument.role != ir::Role::workspace)
        tensor = &(argument.role == ir::Role::input ? inputs : outputs)[argument.position];
      aligned &= tensor != nullptr ? kernel.set_buffer(i, tensor->buffer().storage(), tensor->offset())
                                   : kernel.set_buffer(i, own_workspace_.storage(), 0);
    }
    kernel.set_rest(aligned, faults);
  }

  std::shared_ptr<Session> session_;
  LoadedPlan plan_;
  Buffer own_workspace_;
  cl::CommandQueue workspace_queue_;
  bool may_fault_;
  std::vector<cl_event> waits_;
};

}  // namespace

std::unique_ptr<detail::Executable> make_executable(std::shared_ptr<Session> session, LoadedPlan plan) {
  return std::make_unique<DeviceExecutable>(std::move(session), std::move(plan));
}

}  // namespace kiln::opencl
