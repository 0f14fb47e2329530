#include "generator/descriptor/state.h"
#include "runtime/core/index_checks.h"
#include "runtime/core/plan_state.h"

namespace kiln {
namespace {

/// Returns the launch's event, which then also reports the bad indices that its inputs depend on.
Event follow_taint(List<Tensor> inputs, List<Tensor> outputs, Event launch, bool wants_event) {
  if (!launch.is_empty() || detail::has_taint(inputs) || detail::has_taint(outputs)) {
    const Event checks = detail::spread_taint(inputs, outputs, launch);
    if (wants_event && !checks.is_empty()) return detail::with_checks(launch, checks);
  }
  return launch;
}

}  // namespace

detail::PlanState::PlanState(detail::Backend& backend, Descriptor op,
                             std::unique_ptr<detail::Executable> built)
    : descriptor(std::move(op)),
      name_count(descriptor.names().size()),
      executable(std::move(built)),
      check(descriptor, backend.domain(), name_count == 0 ? executable->workspace_bytes({}) : 0),
      owner(&backend.counters()) {}

Plan detail::make_plan(Backend& backend, const Descriptor& descriptor,
                       std::unique_ptr<Executable> executable) {
  return make_handle<Plan>(
      make_shared_until_fork<detail::PlanState>(backend, descriptor, std::move(executable)));
}

std::vector<TensorType> detail::output_types(const Descriptor& descriptor, List<Tensor> inputs) {
  std::vector<TensorType> types;
  for (const Tensor& input : inputs) types.push_back(input.type());
  const DescriptorState& op = state_of(descriptor);
  const SizeArray sizes = op.size_array(descriptor.sizes_of(types));
  types.clear();
  for (const ValueType& output : op.flow.outputs) types.push_back(bound_type(output, op.binder.bound(sizes)));
  return types;
}

Event detail::PlanState::launch(List<Tensor> inputs, List<Tensor> outputs, const RunOptions& options,
                                bool wants_event) {
  process.check();
  if (name_count > 0) return launch_named(inputs, outputs, options, wants_event);
  check(inputs, outputs, options.workspace);
  return follow_taint(inputs, outputs, executable->launch(inputs, outputs, {}, options, wants_event),
                      wants_event);
}

// It is not inlined, so that plans without names do not pay for its stack frame.
[[gnu::noinline]] Event detail::PlanState::launch_named(List<Tensor> inputs, List<Tensor> outputs,
                                                        const RunOptions& options, bool wants_event) {
  const SizeArray values = check.bind(inputs, outputs);
  const detail::SizeList sizes(values.data(), name_count);
  check.check_places(inputs, outputs, options.workspace,
                     options.workspace != nullptr ? executable->workspace_bytes(sizes) : 0);
  return follow_taint(inputs, outputs, executable->launch(inputs, outputs, sizes, options, wants_event),
                      wants_event);
}

std::vector<std::int64_t> detail::PlanState::checked_sizes(List<Tensor> inputs, List<Tensor> outputs) {
  const SizeArray values = name_count > 0 ? check.bind(inputs, outputs) : SizeArray{};
  check.check_places(inputs, outputs, nullptr, 0);
  return {values.begin(), values.begin() + static_cast<std::ptrdiff_t>(name_count)};
}

Event Plan::run(List<Tensor> inputs, List<Tensor> outputs, const RunOptions& options) const {
  return state_->launch(inputs, outputs, options, true);
}

void Plan::enqueue(List<Tensor> inputs, List<Tensor> outputs, const RunOptions& options) const {
  state_->launch(inputs, outputs, options, false);
}

const Descriptor& Plan::descriptor() const noexcept {
  return state_->descriptor;
}

std::size_t Plan::workspace_bytes(const Sizes& sizes) const {
  const SizeArray values = state_of(descriptor()).size_array(sizes);
  return state_->executable->workspace_bytes({values.data(), state_->name_count});
}

std::size_t Plan::launch_count(const Sizes& sizes) const {
  const SizeArray values = state_of(descriptor()).size_array(sizes);
  return state_->executable->launch_count({values.data(), state_->name_count});
}

}  // namespace kiln
