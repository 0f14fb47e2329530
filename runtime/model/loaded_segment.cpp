#include "runtime/model/loaded_segment.h"

#include "generator/descriptor/state.h"
#include "runtime/core/runtime_state.h"

namespace kiln::model {
namespace {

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

LoadedSegment::LoadedSegment(Runtime runtime, const Segment& borrowed, WeightStore::Weights weights)
    : segment(borrowed),
      weights_(std::move(weights)),
      runtime_(std::move(runtime)),
      plan_(state_of(runtime_).service->compile_now(segment.descriptor)),
      step_(segment.step ? std::optional(state_of(runtime_).service->compile_now(*segment.step))
                         : std::nullopt) {}

LoadedSegment::~LoadedSegment() {
  forget(plan_);
  if (step_) forget(*step_);
  for (const auto& [key, plan] : baked_) forget(plan);
}

void LoadedSegment::add_weights(std::vector<Tensor>& inputs) const {
  inputs.reserve(inputs.size() + weights_.size());
  for (const std::shared_ptr<const Tensor>& weight : weights_) inputs.push_back(*weight);
}

/// The runtime would else keep the plan, and its workspace, long after the model.
void LoadedSegment::forget(const Plan& plan) {
  state_of(runtime_).plans.forget(plan.descriptor().json());
}

const LoadedSegment::Size* LoadedSegment::find_size(const std::vector<RunInput>& inputs) {
  const std::string key = dims_key(inputs);
  if (const Size* known = sizes_.use(key)) return known;
  const detail::DescriptorState& op = state_of(segment.descriptor);
  SizeArray values{};
  try {
    values = segment.sizes_for(inputs);
  } catch (const Error&) {
    return nullptr;
  }
  const Bindings bindings = op.binder.bound(values);
  const auto outputs = std::make_shared<std::vector<TensorType>>();
  for (const ValueType& output : op.flow.outputs) outputs->push_back(bound_type(output, bindings));
  Size size{outputs, {}, {}};
  for (const std::string& name : segment.hot_names)
    size.key += fmt::format("{} ", size.hot[name] = Extent::named(name).at(bindings));
  return &sizes_.insert(key, std::move(size));
}

std::optional<LoadedSegment::Choice> LoadedSegment::choose(const std::vector<RunInput>& inputs) {
  const std::lock_guard lock(mutex_);
  const Size* size = find_size(inputs);
  if (size == nullptr) return std::nullopt;
  if (step_ && segment.is_step(size->hot)) return Choice{*step_, size->outputs};
  if (order_ && order_->second.ready()) take_baked();
  if (const Plan* baked = baked_.use(size->key)) return Choice{*baked, size->outputs};
  Use& use = uses_[size->key];
  if (++use.runs >= hot_runs_ && !size->hot.empty() && !order_ && !std::exchange(use.was_ordered, true))
    order_baked(*size);
  return Choice{plan_, size->outputs};
}

void LoadedSegment::order_baked(const Size& size) {
  try {
    const Descriptor baked = segment.descriptor.bind(size.hot);
    if (*state_of(runtime_).settings.may_compile || runtime_.is_cached(baked))
      order_.emplace(size.key, runtime_.compile_async(baked, Priority::background));
  } catch (const std::exception&) {
    // The run has its plan, and must not fail for want of a faster one.
  }
}

void LoadedSegment::take_baked() {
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
  uses_.erase(oldest);
  // Where sizes keep displacing each other, each must earn its compile with more runs.
  hot_runs_ *= 2;
}

LoadedForm::LoadedForm(const Runtime& runtime, Form given, WeightStore& store) : form(std::move(given)) {
  Values constants;
  for (const Segment& segment : form.segments)
    constants.insert(constants.end(), segment.weights.begin(), segment.weights.end());
  // The weights come first, so that a damaged or oversized one fails before a long compile.
  const WeightStore::Weights weights = store.load(form.graph, constants);
  form.graph.forget_nodes();
  auto next = weights.begin();
  for (const Segment& segment : form.segments) {
    const auto first = std::exchange(next, next + std::ssize(segment.weights));
    segments.emplace_back(runtime, segment, WeightStore::Weights(first, next));
  }
}

}  // namespace kiln::model
