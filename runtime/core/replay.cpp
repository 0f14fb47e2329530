#include <kiln/replay.h>

#include <mutex>

#include "generator/base/fail.h"
#include "runtime/core/index_checks.h"
#include "runtime/core/plan_state.h"
#include "runtime/core/recording.h"
#include "runtime/core/runtime_state.h"

namespace kiln {

struct detail::ReplayState {
  ReplayState(detail::Backend& backend, List<ReplayStep> given, const ReplayOptions& options)
      : steps(given.begin(), given.end()) {
    std::size_t workspace_bytes = 0;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      detail::PlanState& plan = state_of(steps[i].plan);
      with_context(fmt::format("step {}", i + 1), [&] {
        if (plan.owner != &backend.counters()) refuse("its plan belongs to another runtime");
        const std::vector<std::int64_t> sizes = plan.checked_sizes(steps[i].inputs, steps[i].outputs);
        workspace_bytes = std::max(workspace_bytes, plan.executable->workspace_bytes(sizes));
      });
    }
    const Tensor workspace(backend.allocate(workspace_bytes),
                           {DType::u8, {static_cast<std::int64_t>(workspace_bytes)}});
    recording = backend.record(steps, workspace, options);
  }

  Event launch(const EventList& after, bool wants_event) {
    process.check();
    const std::lock_guard lock(mutex);
    const Event launch = recording->launch(after, wants_event);
    Event checks;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const ReplayStep& step = steps[i];
      const bool is_suspect = !launch.is_empty() && recording->may_have_met_bad_index(i);
      if (!is_suspect && !detail::has_taint(step.inputs) && !detail::has_taint(step.outputs)) continue;
      const Event spread = detail::spread_taint(step.inputs, step.outputs, is_suspect ? launch : Event());
      if (wants_event) checks = detail::join_checks(checks, spread);
    }
    return detail::with_checks(launch, checks);
  }

  const std::vector<ReplayStep> steps;
  const detail::ForkGuard process;
  std::mutex mutex;
  std::unique_ptr<detail::Recording> recording;
};

Replay::Replay(const Runtime& runtime, List<ReplayStep> steps, const ReplayOptions& options)
    : state_(
          detail::make_shared_until_fork<detail::ReplayState>(*state_of(runtime).backend, steps, options)) {}

Event Replay::run(const EventList& after) const {
  return state_->launch(after, true);
}

void Replay::enqueue(const EventList& after) const {
  state_->launch(after, false);
}

std::size_t Replay::launch_count() const noexcept {
  return state_->recording->launch_count();
}

bool Replay::uses_command_buffers() const noexcept {
  return state_->recording->uses_command_buffers();
}

}  // namespace kiln
