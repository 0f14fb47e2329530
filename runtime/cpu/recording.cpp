#include "runtime/cpu/recording.h"

#include "generator/descriptor/state.h"
#include "runtime/core/plan_state.h"
#include "runtime/cpu/bind.h"

namespace kiln::cpu {
namespace {

class HostRecording final : public detail::Recording {
 public:
  HostRecording(const std::shared_ptr<Session>& session, List<ReplayStep> steps, Tensor workspace)
      : steps_(steps), workspace_(std::move(workspace)) {
    for (const ReplayStep& step : steps_) {
      detail::PlanState& plan = state_of(step.plan);
      // A plan with names keeps only its last few sizes.
      if (plan.name_count > 0) {
        const auto sizes = plan.checked_sizes(step.inputs, step.outputs);
        baked_.push_back(make_executable(
            session, bind_names(state_of(plan.descriptor).program(), {plan.descriptor.names(), sizes}),
            false));
      }
      executables_.push_back((plan.name_count > 0 ? baked_.back() : plan.executable).get());
      launch_count_ += executables_.back()->launch_count({});
    }
  }

  std::size_t launch_count() const noexcept override { return launch_count_; }
  bool uses_command_buffers() const noexcept override { return false; }

  Event launch(const EventList& after, bool wants_event) override {
    for (const Event& event : after) await(event);
    // Only a launch that meets a bad index has an event, and the first of them is kept.
    Event fault;
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      Event event = executables_[i]->launch(steps_[i].inputs, steps_[i].outputs, {}, options_, wants_event);
      met_bad_index_[i] = !event.is_empty();
      if (fault.is_empty()) fault = std::move(event);
    }
    return fault;
  }

  bool may_have_met_bad_index(std::size_t step) const override { return met_bad_index_[step]; }

 private:
  List<ReplayStep> steps_;
  std::vector<std::unique_ptr<detail::Executable>> baked_;
  std::vector<detail::Executable*> executables_;
  Tensor workspace_;
  const RunOptions options_{.workspace = &workspace_};
  std::size_t launch_count_ = 0;
  std::vector<bool> met_bad_index_ = std::vector<bool>(steps_.size());
};

}  // namespace

std::unique_ptr<detail::Recording> make_recording(const std::shared_ptr<Session>& session,
                                                  List<ReplayStep> steps, const Tensor& workspace) {
  return std::make_unique<HostRecording>(session, steps, workspace);
}

}  // namespace kiln::cpu
