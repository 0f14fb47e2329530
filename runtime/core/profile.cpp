#include <kiln/profile.h>

#include <algorithm>

#include "generator/base/fail.h"
#include "generator/descriptor/state.h"
#include "runtime/core/plan_state.h"
#include "runtime/core/runtime_state.h"

namespace kiln {
namespace {

using RunTimes = std::vector<detail::LaunchTime>;

double length_of(const RunTimes& run) {
  return run.empty() ? 0 : run.back().end;
}

LaunchProfile launch_profile(const GraphSpec& graph, detail::LaunchContent content, detail::LaunchTime time) {
  LaunchProfile launch{.kernel = std::move(content.kernel),
                       .start_us = time.start,
                       .us = time.end - time.start,
                       .bytes = content.work.bytes,
                       .operations = content.work.operations};
  std::vector<int> origins(content.work.origins.begin(), content.work.origins.end());
  std::ranges::sort(origins, {}, [&](int origin) { return graph.nodes[origin].position; });
  for (const int origin : origins) {
    const GraphSpec::Node& node = graph.nodes[origin];
    launch.nodes.push_back(node.name.empty() ? std::string(node.op.type()) : node.name);
    if (!graph.is_single_op) launch.positions.push_back(node.position);
  }
  return launch;
}

}  // namespace

Profile profile(const Runtime& runtime, const Plan& plan, List<Tensor> inputs,
                const ProfileOptions& options) {
  detail::Backend& backend = *state_of(runtime).backend;
  detail::PlanState& state = state_of(plan);
  if (state.owner != &backend.counters()) refuse("the plan belongs to another runtime");
  if (options.runs < 1) refuse("a profile needs 1 run or more, not {}", options.runs);

  const Descriptor descriptor = options.descriptor.value_or(plan.descriptor());
  if (descriptor.json() != plan.descriptor().json()) refuse("the descriptor to profile is not the plan's");
  Runtime allocator = runtime;
  std::vector<Tensor> outputs;
  for (const TensorType& type : detail::output_types(descriptor, inputs))
    outputs.push_back(allocator.empty(type));
  const std::vector<std::int64_t> sizes = state.checked_sizes(inputs, outputs);
  // The runtime would keep a second workspace for the queue in which launches are timed.
  const Tensor workspace =
      allocator.empty({DType::u8, {static_cast<std::int64_t>(state.executable->workspace_bytes(sizes))}});
  std::vector<detail::LaunchContent> contents = state.executable->contents(descriptor, sizes);

  backend.wait_for_queue();
  plan.run(inputs, outputs, {.workspace = &workspace}).wait();
  std::vector<RunTimes> runs;
  while (std::ssize(runs) < options.runs)
    runs.push_back(state.executable->time(inputs, outputs, sizes, workspace));
  std::ranges::sort(runs, {}, length_of);
  const RunTimes& median = runs[(runs.size() - 1) / 2];

  Profile result{.device = backend.device().name, .us = length_of(median)};
  for (std::size_t i = 0; i < contents.size(); ++i)
    result.launches.push_back(
        launch_profile(state_of(descriptor).canonical, std::move(contents[i]), median.at(i)));
  return result;
}

}  // namespace kiln
