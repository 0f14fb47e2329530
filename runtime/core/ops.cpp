// The ops that compile on first use.
#include "generator/base/fail.h"
#include "runtime/core/argument_check.h"
#include "runtime/core/plan_state.h"
#include "runtime/core/runtime_state.h"

namespace kiln {
namespace {

std::vector<Tensor> run_plan(Runtime& runtime, const Plan& plan, List<Tensor> inputs,
                             List<TensorType> types) {
  std::vector<Tensor> outputs;
  for (const TensorType& type : types) outputs.push_back(runtime.empty(type));
  state_of(runtime).backend->keep_order();
  const Event ready = plan.run(inputs, outputs);
  for (Tensor& output : outputs) detail::Access::ready(output) = ready;
  return outputs;
}

detail::Tiers::Choice checked_choice(detail::Tiers::Choice choice, List<Tensor> inputs) {
  const auto& [plan, types] = choice;
  // A plan with names would take other extents too.
  for (std::size_t i = 0; types && i < std::min(inputs.size(), types->inputs.size()); ++i) {
    if (inputs[i].type().dims != types->inputs[i].dims)
      detail::refuse_type(plan.descriptor(), fmt::format("input {}", i), inputs[i].type(), types->inputs[i]);
  }
  return choice;
}

std::vector<Tensor> run_tiered(Runtime& runtime, const detail::Tiers::Choice& choice, List<Tensor> inputs) {
  const auto& [plan, types] = choice;
  return run_plan(runtime, plan, inputs, types ? types->outputs : plan.descriptor().outputs());
}

Plan plan_with_names(detail::RuntimeState& runtime, const Descriptor& descriptor) {
  if (!runtime.plans.holds(descriptor.json())) runtime.tiers->offer(descriptor);
  return runtime.service->compile_now(descriptor);
}

}  // namespace

std::vector<Tensor> Runtime::run(const Descriptor& descriptor, List<Tensor> inputs) {
  if (descriptor.names().empty())
    return run_tiered(*this, checked_choice(state_->tiers->choose(descriptor), inputs), inputs);
  const std::vector<TensorType> outputs = detail::output_types(descriptor, inputs);
  return run_plan(*this, plan_with_names(*state_, descriptor), inputs, outputs);
}

Event Runtime::run(const Descriptor& descriptor, List<Tensor> inputs, List<Tensor> outputs) {
  const Plan plan = descriptor.names().empty()
                        ? checked_choice(state_->tiers->choose(descriptor), inputs).plan
                        : plan_with_names(*state_, descriptor);
  state_->backend->keep_order();
  return plan.run(inputs, outputs);
}

Tensor Runtime::apply(const Op& op, List<Tensor> inputs) {
  std::vector<Tensor> outputs = apply_all(op, inputs);
  if (outputs.size() != 1) refuse("the op has {} outputs; use apply_all", outputs.size());
  return std::move(outputs.front());
}

std::vector<Tensor> Runtime::apply_all(const Op& op, List<Tensor> inputs) {
  std::vector<TensorType> types;
  for (const Tensor& input : inputs) types.push_back(input.type());
  return run_tiered(*this, checked_choice(state_->tiers->choose(op, types), inputs), inputs);
}

Tensor Runtime::gather(const Tensor& data, const Tensor& indices, const GatherOptions& options) {
  return apply(op::gather(options), {data, indices});
}

Tensor Runtime::one_hot(const Tensor& indices, const OneHotOptions& options) {
  return one_hot(indices, {}, options);
}

Tensor Runtime::one_hot(const Tensor& indices, List<Tensor> values, const OneHotOptions& options) {
  std::vector<Tensor> inputs{indices};
  inputs.insert(inputs.end(), values.begin(), values.end());
  return apply(op::one_hot(options), inputs);
}

Tensor Runtime::reduce_max(const Tensor& data, const ReduceOptions& options) {
  return apply(op::reduce_max(options), {data});
}

Tensor Runtime::concat(List<Tensor> pieces, const ConcatOptions& options) {
  return apply(op::concat(options), pieces);
}

std::vector<Tensor> Runtime::split(const Tensor& data, const SplitOptions& options) {
  return apply_all(op::split(options), {data});
}

}  // namespace kiln
