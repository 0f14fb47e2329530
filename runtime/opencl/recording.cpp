#include "runtime/opencl/recording.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "runtime/core/plan_state.h"
#include "runtime/opencl/executable.h"
#include "runtime/opencl/pending_uses.h"

namespace kiln::opencl {
namespace {

bool reports_faults(const BoundKernel& kernel) {
  return kernel.launch().reports_faults;
}

/// One tensor for each range of memory, as steps share many.
std::vector<Tensor> distinct_ranges(List<ReplayStep> steps, std::vector<Tensor> ReplayStep::*operands) {
  std::set<std::tuple<const detail::Storage*, std::uintptr_t, std::uintptr_t>> seen;
  std::vector<Tensor> tensors;
  for (const ReplayStep& step : steps) {
    for (const Tensor& tensor : step.*operands) {
      const detail::TensorView& view = view_of(tensor);
      if (seen.emplace(&view.storage, view.begin, view.end).second) tensors.push_back(tensor);
    }
  }
  return tensors;
}

class DeviceRecording final : public detail::Recording {
 public:
  DeviceRecording(std::shared_ptr<Session> session, CommandBufferSupport& support, List<ReplayStep> steps,
                  Tensor workspace, const ReplayOptions& options)
      : session_(std::move(session)),
        queue_(options.queue != nullptr ? options.queue : session_->queue(), true),
        in_order_(session_->runs_in_order(queue_())),
        workspace_(std::move(workspace)) {
    for (const ReplayStep& step : steps) {
      detail::PlanState& plan = state_of(step.plan);
      const std::vector<std::int64_t> sizes = plan.checked_sizes(step.inputs, step.outputs);
      std::vector<BoundKernel> kernels =
          bound_copies(*plan.executable, step.inputs, step.outputs, sizes, workspace_);
      step_checks_indices_.push_back(std::ranges::any_of(kernels, reports_faults));
      std::ranges::move(kernels, std::back_inserter(kernels_));
    }
    checks_indices_ = std::ranges::any_of(kernels_, reports_faults);
    inputs_ = distinct_ranges(steps, &ReplayStep::inputs);
    outputs_ = distinct_ranges(steps, &ReplayStep::outputs);
    std::optional<bool> uses_buffers = options.use_command_buffers;
    // A command buffer would be one piece of work for a watchdog.
    if (!in_order_ || (!uses_buffers.has_value() && session_->target.has_watchdog)) uses_buffers = false;
    cut_into_commands(support, uses_buffers);
  }

  std::size_t launch_count() const noexcept override { return kernels_.size(); }
  bool uses_command_buffers() const noexcept override { return commands_.size() < kernels_.size(); }
  bool may_have_met_bad_index(std::size_t step) const override { return step_checks_indices_[step]; }

  Event launch(const EventList& after, bool wants_event) override {
    waits_.clear();
    for (const Event& event : after) waits_.add(queue_(), event);
    if (!in_order_ && last_() != nullptr) waits_.add_from_same_queue(last_());
    const Operands operands{inputs_, outputs_};
    CommandOrder order(*session_->events, queue_(), in_order_);
    order.add_waits(operands, waits_);

    // Outside the runtime's own queue, only its event tells when a launch's verdict can be read.
    const bool needs_event = wants_event || !in_order_ || (checks_indices_ && queue_() != session_->queue());
    PooledEvent* pooled = needs_event || checks_indices_ ? &session_->events->take() : nullptr;
    Event event = make_handle<Event>(pooled);
    for (Command& command : commands_) {
      const bool is_awaited = !in_order_ || (needs_event && &command == &commands_.back());
      cl::Event done;
      require(session_->with_retry([&] { return enqueue(command, pooled, is_awaited ? &done() : nullptr); }),
              "replay a launch");
      session_->pace(queue_(), command.kernel->grid().global);
      if (is_awaited) last_ = std::move(done);
      waits_.clear();
      if (!in_order_) waits_.add_from_same_queue(last_());
    }
    if (commands_.empty() && (needs_event || !waits_.empty())) last_ = waits_.enqueue_marker(queue_());
    session_->counters.launches += kernels_.size();
    if (needs_event) pooled->event = last_;
    order.note_launch(operands, event);
    if (checks_indices_) session_->events->expect_verdict(*pooled);
    return event;
  }

 private:
  /// One call of the driver: a kernel, or a command buffer whose first kernel it is.
  struct Command {
    BoundKernel* kernel;
    std::optional<CommandBuffer> buffer = {};
  };

  /// A kernel that reports faults stays out of the buffers, as each run gives it a record of its own.
  void cut_into_commands(CommandBufferSupport& support, std::optional<bool> uses_buffers) {
    const auto calls = uses_buffers != false ? support.calls() : nullptr;
    const auto is_faster = [&] {
      const auto groups = [](const BoundKernel& kernel) {
        return kernel.grid().global / kernel.grid().local;
      };
      return support.is_faster(*std::ranges::min_element(kernels_, {}, groups));
    };
    for (auto first = kernels_.begin(); first != kernels_.end();) {
      const auto end = std::max(first + 1, std::find_if(first, kernels_.end(), reports_faults));
      std::vector<const BoundKernel*> stretch;
      for (auto kernel = first; kernel != end; ++kernel) stretch.push_back(&*kernel);
      std::optional<CommandBuffer> buffer;
      if (calls && stretch.size() > 1 && (uses_buffers.has_value() || is_faster()))
        buffer = CommandBuffer::record(calls, queue_(), stretch);
      if (buffer) commands_.push_back({&*std::exchange(first, end), std::move(buffer)});
      for (; first != end; ++first) commands_.push_back({&*first});
    }
  }

  cl_int enqueue(Command& command, const PooledEvent* faults, cl_event* done) {
    if (command.buffer) return command.buffer->enqueue(waits_, done);
    if (reports_faults(*command.kernel)) command.kernel->set_faults(faults);
    return command.kernel->enqueue(queue_(), waits_, done);
  }

  std::shared_ptr<Session> session_;
  cl::CommandQueue queue_;
  bool in_order_;
  Tensor workspace_;
  std::vector<BoundKernel> kernels_;
  std::vector<Command> commands_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  std::vector<bool> step_checks_indices_;
  bool checks_indices_ = false;
  /// The latest launch that has an event. Out of order, each has one, and the next waits for it.
  cl::Event last_;
  WaitList waits_ = WaitList::preallocated();
};

}  // namespace

std::unique_ptr<detail::Recording> make_recording(std::shared_ptr<Session> session,
                                                  CommandBufferSupport& support, List<ReplayStep> steps,
                                                  const Tensor& workspace, const ReplayOptions& options) {
  return std::make_unique<DeviceRecording>(std::move(session), support, steps, workspace, options);
}

}  // namespace kiln::opencl
