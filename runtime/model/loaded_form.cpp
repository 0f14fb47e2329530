#include "runtime/model/loaded_form.h"

#include "generator/descriptor/state.h"
#include "runtime/core/runtime_state.h"

namespace kiln::model {
namespace {

Form without_graph(Form form) {
  form.graph = {};
  return form;
}

std::string dims_key(const std::vector<RunInput>& inputs) {
  std::string key;
  for (const RunInput& input : inputs) {
    const std::vector<std::int64_t>& dims = input.type.dims;
    key.push_back(static_cast<char>(dims.size()));
    key.append(reinterpret_cast<const char*>(dims.data()), dims.size() * sizeof dims[0]);
  }
  return key;
}

}  // namespace

LoadedForm::LoadedForm(Runtime runtime, Form given, WeightStore::Weights weights)
    : form(without_graph(std::move(given))),
      weights_(std::move(weights)),
      runtime_(std::move(runtime)),
      plan_(state_of(runtime_).service->compile_now(form.descriptor)) {}

LoadedForm::~LoadedForm() {
  forget(plan_);
  for (const auto& [key, plan] : baked_) forget(plan);
}

void LoadedForm::add_weights(std::vector<Tensor>& inputs) const {
  inputs.reserve(inputs.size() + weights_.size());
  for (const std::shared_ptr<const Tensor>& weight : weights_) inputs.push_back(*weight);
}

/// The runtime would else keep the plan, and its workspace, long after the model.
void LoadedForm::forget(const Plan& plan) {
  state_of(runtime_).plans.forget(plan.descriptor().json());
}

LoadedForm::Size* LoadedForm::find_size(const std::string& key, const std::vector<RunInput>& inputs) {
  if (Size* known = sizes_.use(key)) return known;
  const std::optional<SizeArray> values = form.sizes_for(inputs);
  if (!values) return nullptr;
  const detail::DescriptorState& op = state_of(form.descriptor);
  const auto types = std::make_shared<Types>();
  for (const RunInput& input : inputs) types->inputs.push_back(input.type);
  for (const ValueType& output : op.flow.outputs)
    types->outputs.push_back(bound_type(output, op.binder.bound(*values)));
  Sizes names;
  for (const std::string& name : op.binder.names()) names.emplace(name, (*values)[names.size()]);
  return &sizes_.insert(key, {types, std::move(names)});
}

std::optional<LoadedForm::Choice> LoadedForm::choose(const std::vector<RunInput>& inputs) {
  const std::string key = dims_key(inputs);
  Size* size = find_size(key, inputs);
  if (size == nullptr || !form.has_elements(inputs)) return std::nullopt;
  if (order_ && order_->second.ready()) take_baked();
  if (const Plan* baked = baked_.use(key)) return Choice{*baked, size->types};
  if (++size->runs >= hot_runs_ && !size->names.empty() && !size->was_ordered && !order_)
    order_baked(key, *size);
  return Choice{plan_, size->types};
}

void LoadedForm::order_baked(const std::string& key, Size& size) {
  size.was_ordered = true;
  try {
    const Descriptor baked = form.descriptor.bind(size.names);
    if (*state_of(runtime_).settings.may_compile || runtime_.is_cached(baked))
      order_.emplace(key, runtime_.compile_async(baked, Priority::background));
  } catch (const std::exception&) {
    // The run has its plan, and must not fail for want of a faster one.
  }
}

void LoadedForm::take_baked() {
  constexpr std::size_t most_baked = 16;
  const auto [key, future] = *std::exchange(order_, std::nullopt);
  try {
    if (baked_.peek(key) == nullptr) baked_.insert(key, future.get());
  } catch (const std::exception&) {
    // The size stays on a plan that works.
  }
  if (baked_.size() <= most_baked) return;
  const auto [oldest, plan] = baked_.oldest();
  forget(plan);
  baked_.erase(oldest);
  sizes_.erase(oldest);
  // Where sizes keep displacing each other, each must earn its compile with more runs.
  hot_runs_ *= 2;
}

}  // namespace kiln::model
