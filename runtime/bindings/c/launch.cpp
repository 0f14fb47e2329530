// The ways to start work: ops that compile themselves, plans and replays.
#include <array>

#include "runtime/bindings/c/boundary.h"
#include "runtime/bindings/c/handles.h"

namespace kiln::c {
namespace {

/// The tensors of one run side by side, as a plan takes them. If they do not fit the stack they go to the
/// plan's scratch vector, so a run allocates only while another run is using that.
class RunTensors {
 public:
  RunTensors(const kiln_plan& plan, std::size_t count) : plan_(plan) {
    if (count > max_tensors_on_stack)
      on_heap_ = plan.is_scratch_taken.exchange(true) ? &own_scratch_ : &plan.scratch;
  }
  RunTensors(const RunTensors&) = delete;
  RunTensors& operator=(const RunTensors&) = delete;
  ~RunTensors() {
    if (on_heap_ == &plan_.scratch) {
      on_heap_->clear();
      plan_.is_scratch_taken = false;
    }
    std::destroy_n(on_stack_.items, stack_count_);
  }

  void push_back(const Tensor& tensor) {
    if (on_heap_ != nullptr) return on_heap_->push_back(tensor);
    std::construct_at(&on_stack_.items[stack_count_++], tensor);
  }

  std::span<const Tensor> all() const {
    return on_heap_ != nullptr ? std::span<const Tensor>(*on_heap_)
                               : std::span(on_stack_.items, stack_count_);
  }

 private:
  /// A union leaves the items unconstructed, as a Tensor has no default constructor.
  union StackArray {
    StackArray() {}
    ~StackArray() {}
    Tensor items[max_tensors_on_stack];
  };

  const kiln_plan& plan_;
  StackArray on_stack_;
  std::size_t stack_count_ = 0;
  std::vector<Tensor> own_scratch_;
  std::vector<Tensor>* on_heap_ = nullptr;
};

EventList events_of(kiln_event* const* events, std::size_t count) {
  if (count == 0) return {};
  std::array<Event, 4> few;
  if (count > few.size()) return values_of(events, count, "after");
  for (std::size_t i = 0; i < count; ++i) {
    if (array_of(events, count, "after")[i] == nullptr) refuse_null("after", i);
    few.at(i) = events[i]->value;
  }
  return {few[0], few[1], few[2], few[3]};
}

ReplayStep step_of(const kiln_replay_step& step) {
  return {required(step.plan, "plan").value, values_of(step.inputs, step.input_count, "inputs"),
          values_of(step.outputs, step.output_count, "outputs")};
}

ReplayOptions replay_options(const kiln_replay_options& options) {
  if (options.reserved != 0) refuse("options->reserved is {}; it must be 0", options.reserved);
  switch (options.command_buffers) {
    case KILN_COMMAND_BUFFERS_IF_FASTER: return {options.queue};
    case KILN_COMMAND_BUFFERS_ON: return {options.queue, true};
    case KILN_COMMAND_BUFFERS_OFF: return {options.queue, false};
    default:
      refuse("options->command_buffers is {}; expected a constant such as KILN_COMMAND_BUFFERS_ON",
             options.command_buffers);
  }
}

}  // namespace
}  // namespace kiln::c

using namespace kiln::c;

struct kiln_replay {
  kiln::Replay value;
};

kiln_status kiln_runtime_apply(kiln_runtime* runtime, const kiln_op* op, kiln_tensor* const* inputs,
                               size_t input_count, kiln_tensor** outputs, size_t output_count) {
  return give_all(outputs, output_count, "outputs", [&] {
    return required(runtime, "runtime")
        .value.apply_all(required(op, "op").value, values_of(inputs, input_count, "inputs"));
  });
}

kiln_status kiln_runtime_run(kiln_runtime* runtime, const kiln_descriptor* descriptor,
                             kiln_tensor* const* inputs, size_t input_count, kiln_tensor** outputs,
                             size_t output_count) {
  return give_all(outputs, output_count, "outputs", [&] {
    return required(runtime, "runtime")
        .value.run(required(descriptor, "descriptor").value, values_of(inputs, input_count, "inputs"));
  });
}

kiln_status kiln_runtime_run_into(kiln_runtime* runtime, const kiln_descriptor* descriptor,
                                  kiln_tensor* const* inputs, size_t input_count, kiln_tensor* const* outputs,
                                  size_t output_count, kiln_event* done) {
  return guarded([&] {
    kiln::Event event =
        required(runtime, "runtime")
            .value.run(required(descriptor, "descriptor").value, values_of(inputs, input_count, "inputs"),
                       values_of(outputs, output_count, "outputs"));
    if (done != nullptr) done->value = std::move(event);
  });
}

kiln_status kiln_plan_run(const kiln_plan* plan, kiln_tensor* const* inputs, size_t input_count,
                          kiln_tensor* const* outputs, size_t output_count, const kiln_run_options* options,
                          kiln_event* done) {
  return guarded([&] {
    RunTensors tensors(required(plan, "plan"), input_count + output_count);
    // Both counts are checked before anything is appended, in case their sum has overflowed.
    array_of(outputs, output_count, "outputs");
    append_values(tensors, inputs, input_count, "inputs");
    append_values(tensors, outputs, output_count, "outputs");
    const kiln_run_options given = read_struct(options, "options");
    const kiln::RunOptions how{given.queue, events_of(given.after, given.after_count),
                               given.workspace != nullptr ? &given.workspace->value : nullptr};
    const std::span<const kiln::Tensor> all = tensors.all();
    if (done == nullptr) return plan->value.enqueue(all.first(input_count), all.last(output_count), how);
    done->value = plan->value.run(all.first(input_count), all.last(output_count), how);
  });
}

void kiln_plan_release(kiln_plan* plan) {
  delete plan;
}

const kiln_descriptor* kiln_plan_descriptor(const kiln_plan* plan) {
  return plan != nullptr ? &plan->descriptor : nullptr;
}

kiln_status kiln_plan_workspace_bytes(const kiln_plan* plan, const kiln_size* sizes, size_t size_count,
                                      size_t* bytes) {
  return guarded([&] {
    required(bytes, "bytes") = required(plan, "plan").value.workspace_bytes(from_c(sizes, size_count));
  });
}

kiln_status kiln_plan_launch_count(const kiln_plan* plan, const kiln_size* sizes, size_t size_count,
                                   size_t* count) {
  return guarded([&] {
    required(count, "count") = required(plan, "plan").value.launch_count(from_c(sizes, size_count));
  });
}

kiln_status kiln_replay_create(const kiln_runtime* runtime, const kiln_replay_step* steps, size_t step_count,
                               const kiln_replay_options* options, kiln_replay** replay) {
  return give(replay, "replay", [&] {
    std::vector<kiln::ReplayStep> all;
    for (const kiln_replay_step& step : array_of(steps, step_count, "steps"))
      all.push_back(
          kiln::with_context(fmt::format("step {}", all.size() + 1), [&] { return step_of(step); }));
    return kiln::Replay(required(runtime, "runtime").value, all,
                        replay_options(read_struct(options, "options")));
  });
}

kiln_status kiln_replay_run(const kiln_replay* replay, kiln_event* const* after, size_t after_count,
                            kiln_event* done) {
  return guarded([&] {
    const kiln::Replay& steps = required(replay, "replay").value;
    if (done == nullptr) return steps.enqueue(events_of(after, after_count));
    done->value = steps.run(events_of(after, after_count));
  });
}

void kiln_replay_release(kiln_replay* replay) {
  delete replay;
}

size_t kiln_replay_launch_count(const kiln_replay* replay) {
  return replay != nullptr ? replay->value.launch_count() : 0;
}

bool kiln_replay_uses_command_buffers(const kiln_replay* replay) {
  return replay != nullptr && replay->value.uses_command_buffers();
}
