#include "runtime/opencl/executable.h"

#include <algorithm>

#include "generator/descriptor/binder.h"
#include "runtime/opencl/launch_contents.h"
#include "runtime/opencl/memory.h"

namespace kiln::opencl {
namespace {

cl_ulong nanoseconds_at(const cl::Event& event, cl_profiling_info moment) {
  cl_ulong nanoseconds = 0;
  require(clGetEventProfilingInfo(event(), moment, sizeof nanoseconds, &nanoseconds, nullptr),
          "time a launch");
  return nanoseconds;
}

class DeviceExecutable final : public detail::Executable {
 public:
  DeviceExecutable(std::shared_ptr<Session> session, LoadedPlan plan, detail::Tuning tuning)
      : session_(std::move(session)),
        plan_(std::move(plan)),
        tuning_(std::move(tuning)),
        claim_(session_->workspaces, plan_.workspace_bytes.is_fixed() ? plan_.workspace_bytes.number() : 0),
        checks_indices_(std::ranges::any_of(
            plan_.kernels, [](const BoundKernel& kernel) { return kernel.launch().reports_faults; })) {
    // The pool grows now, so that a launch in the runtime's queue need not allocate.
    WorkspaceLoan trial(session_->workspaces);
    if (claim_.bytes() > 0) borrow_workspace(trial, session_->queue(), session_->is_in_order, claim_.bytes());
  }

  std::size_t workspace_bytes(detail::SizeList sizes) override {
    return plan_.workspace_bytes.at({anonymous_names(), sizes});
  }

  std::size_t launch_count(detail::SizeList sizes) override {
    return std::ranges::count_if(plan_.kernels, [&](const BoundKernel& kernel) {
      return kernel.launch().groups.at({anonymous_names(), sizes}) > 0;
    });
  }

  Event launch(List<Tensor> inputs, List<Tensor> outputs, detail::SizeList sizes, const RunOptions& options,
               bool wants_event) override {
    return enqueue(inputs, outputs, sizes, options, wants_event, nullptr);
  }

  std::vector<detail::LaunchContent> contents(const Descriptor& descriptor, detail::SizeList sizes) override {
    return launch_contents(descriptor, tuning_, plan_.kernels, sizes);
  }

  std::vector<detail::LaunchTime> time(List<Tensor> inputs, List<Tensor> outputs, detail::SizeList sizes,
                                       const Tensor& workspace) override {
    std::call_once(has_profiling_queue_,
                   [this] { profiling_queue_ = session_->events->make_queue(CL_QUEUE_PROFILING_ENABLE); });
    std::vector<cl::Event> events;
    events.reserve(plan_.kernels.size());
    enqueue(inputs, outputs, sizes, {.queue = profiling_queue_(), .workspace = &workspace}, true, &events)
        .wait();
    std::vector<detail::LaunchTime> times;
    const cl_ulong first = events.empty() ? 0 : nanoseconds_at(events.front(), CL_PROFILING_COMMAND_START);
    for (const cl::Event& event : events) {
      const auto microseconds_at = [&](cl_profiling_info moment) {
        return static_cast<double>(std::max(nanoseconds_at(event, moment), first) - first) / 1000;
      };
      times.push_back(
          {microseconds_at(CL_PROFILING_COMMAND_START), microseconds_at(CL_PROFILING_COMMAND_END)});
    }
    return times;
  }

  /// If `events` is given, it gets one for each kernel.
  Event enqueue(List<Tensor> inputs, List<Tensor> outputs, detail::SizeList sizes, const RunOptions& options,
                bool wants_event, std::vector<cl::Event>* events) {
    const std::lock_guard lock(mutex_);
    const std::size_t count = sizes.empty() ? plan_.kernels.size() : resize(sizes);
    cl_command_queue queue = options.queue != nullptr ? options.queue : session_->queue();
    const bool in_order = session_->runs_in_order(queue);
    // In the runtime's own in-order queue, launches need no events to share a workspace.
    const bool is_home = in_order && queue == session_->queue();
    waits_.clear();
    for (const Event& event : options.after) waits_.add(queue, event);

    const std::size_t scratch_bytes = sizes.empty() ? claim_.bytes() : workspace_bytes(sizes);
    const Operands operands{inputs, outputs, scratch_bytes > 0 ? options.workspace : nullptr};
    CommandOrder order(*session_->events, queue, in_order);
    order.add_waits(operands, waits_);

    WorkspaceLoan loan(session_->workspaces);
    Workspace* shared = nullptr;
    if (scratch_bytes > 0 && options.workspace == nullptr)
      shared = &borrow_workspace(loan, queue, in_order, scratch_bytes);
    const bool takes_turns = shared != nullptr && !is_home;
    if (takes_turns && shared->last_launch() != nullptr && status_of(shared->last_launch()) > CL_COMPLETE)
      waits_.add(queue, shared->last_launch());

    // Outside that queue, only its event tells when a launch's verdict can be read.
    const bool needs_event = wants_event || !in_order || (checks_indices_ && !is_home);
    PooledEvent* pooled = needs_event || checks_indices_ ? &session_->events->take() : nullptr;
    Event event = make_handle<Event>(pooled);
    const Scratch scratch =
        shared != nullptr ? Scratch{&storage_of(shared->buffer), 0} : scratch_in(operands.workspace);

    cl::Event last;
    std::size_t left = count;
    for (BoundKernel& kernel : plan_.kernels) {
      if (!kernel.is_needed()) continue;
      --left;
      set_arguments(kernel, inputs, outputs, scratch, pooled);
      const bool is_awaited = events != nullptr || takes_turns || (left == 0 ? needs_event : !in_order);
      cl::Event done;
      require(
          session_->with_retry([&] { return kernel.enqueue(queue, waits_, is_awaited ? &done() : nullptr); }),
          "launch a kernel");
      session_->pace(queue, kernel.grid().global);
      last = std::move(done);
      if (events != nullptr) events->push_back(last);
      if (takes_turns) shared->last_launch = last;
      waits_.clear();
      if (!in_order) waits_.add_from_same_queue(last());
    }
    if (count == 0 && (needs_event || !waits_.empty())) last = waits_.enqueue_marker(queue);
    session_->counters.launches += count;
    if (pooled != nullptr) pooled->event = std::move(last);
    order.note_launch(operands, event);
    if (checks_indices_) session_->events->expect_verdict(*pooled);
    return event;
  }

  std::vector<BoundKernel> bound_copies(List<Tensor> inputs, List<Tensor> outputs, detail::SizeList sizes,
                                        const Tensor& workspace) {
    const std::lock_guard lock(mutex_);
    std::vector<BoundKernel> copies;
    for (const BoundKernel& kernel : plan_.kernels) {
      BoundKernel copy = kernel.blank_copy();
      copy.set_sizes(sizes);
      if (copy.is_needed())
        set_arguments(copies.emplace_back(std::move(copy)), inputs, outputs, scratch_in(&workspace), nullptr);
    }
    return copies;
  }

 private:
  using Image = BoundKernel::Image;
  using WorkspaceLoan = detail::WorkspacePool<Workspace>::Loan;

  /// Where the kernels find the workspace.
  struct Scratch {
    const detail::Storage* storage;
    std::size_t offset;
  };

  Scratch scratch_in(const Tensor* workspace) const {
    return workspace != nullptr ? Scratch{&storage_of(workspace->buffer()), workspace->offset()}
                                : Scratch{&no_storage_, 0};
  }

  Workspace& borrow_workspace(WorkspaceLoan& loan, cl_command_queue queue, bool in_order, std::size_t bytes) {
    claim_.raise_to(bytes);
    const bool is_home = in_order && queue == session_->queue();
    const auto suits = [&](const Workspace& idle) {
      if (is_home) return idle.queue == queue;
      // Out of order, only the launches of one plan take turns.
      if (idle.queue == queue && (in_order || idle.plan == this || idle.last_launch() == nullptr))
        return true;
      return idle.last_launch() != nullptr && status_of(idle.last_launch()) <= CL_COMPLETE;
    };
    // Launches in flight keep a buffer that a larger one replaces.
    Workspace& workspace = loan.borrow(
        bytes, suits, [&](std::size_t size) { return Workspace{create_buffer(*session_, size)}; });
    workspace.queue = queue;
    workspace.plan = this;
    return workspace;
  }

  /// Returns the count of kernels that have work at these sizes.
  std::size_t resize(detail::SizeList sizes) {
    for (BoundKernel& kernel : plan_.kernels) kernel.set_sizes(sizes);
    return std::ranges::count_if(plan_.kernels, &BoundKernel::is_needed);
  }

  /// Null if there is none. A kernel may not write to the buffer behind an image that it reads. It then reads
  /// the buffer itself, 2 to 5 times more slowly.
  static Image image_for(const Tensor& input, const BufferArgument& argument, List<Tensor> outputs,
                         Scratch scratch) {
    const detail::Storage& storage = storage_of(input.buffer());
    const auto is_the_same = [&](const detail::Storage& other) {
      return other.native == storage.native || (other.root != nullptr && other.root == storage.root);
    };
    const bool is_written =
        is_the_same(*scratch.storage) || std::ranges::any_of(outputs, [&](const Tensor& output) {
          return is_the_same(storage_of(output.buffer()));
        });
    return is_written ? Image{} : Image{image_of(storage, argument.pixel_bytes), storage.serial};
  }

  static void set_arguments(BoundKernel& kernel, List<Tensor> inputs, List<Tensor> outputs, Scratch scratch,
                            const PooledEvent* faults) {
    bool aligned = true;
    const std::vector<BufferArgument>& arguments = kernel.launch().buffers;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const BufferArgument& argument = arguments[i];
      if (argument.role == ir::Role::workspace) {
        aligned &= kernel.set_buffer(i, *scratch.storage, scratch.offset);
      } else {
        const Tensor& tensor = (argument.role == ir::Role::input ? inputs : outputs)[argument.position];
        aligned &= kernel.set_buffer(i, storage_of(tensor.buffer()), tensor.offset());
        if (argument.pixel_bytes > 0)
          aligned &= kernel.set_image(i, image_for(tensor, argument, outputs, scratch));
      }
    }
    kernel.set_flag_and_faults(aligned, faults);
  }

  std::shared_ptr<Session> session_;
  std::mutex mutex_;
  LoadedPlan plan_;
  const detail::Tuning tuning_;
  detail::WorkspacePool<Workspace>::Claim claim_;
  const detail::Storage no_storage_;
  bool checks_indices_;
  WaitList waits_ = WaitList::preallocated();
  std::once_flag has_profiling_queue_;
  cl::CommandQueue profiling_queue_;
};

}  // namespace

std::unique_ptr<detail::Executable> make_executable(std::shared_ptr<Session> session, LoadedPlan plan,
                                                    detail::Tuning tuning) {
  return std::make_unique<DeviceExecutable>(std::move(session), std::move(plan), std::move(tuning));
}

std::vector<BoundKernel> bound_copies(detail::Executable& executable, List<Tensor> inputs,
                                      List<Tensor> outputs, detail::SizeList sizes, const Tensor& workspace) {
  return dynamic_cast<DeviceExecutable&>(executable).bound_copies(inputs, outputs, sizes, workspace);
}

}  // namespace kiln::opencl
