#include "runtime/model/model_state.h"

#include "generator/base/fail.h"
#include "runtime/core/runtime_state.h"

namespace kiln::detail {

ModelState::ModelState(const Runtime& device, importer::ModelGraph read, const ModelOptions& options,
                       std::string title)
    : runtime(device),
      graph(std::move(read)),
      maker(graph, options),
      inputs(maker.inputs()),
      outputs(maker.outputs()),
      title_(std::move(title)),
      copies_(graph),
      store_(runtime) {
  std::variant<model::Form, std::string> general = maker.general_form();
  if (auto* form = std::get_if<model::Form>(&general)) {
    general_ = load(std::move(*form));
    // Without this form, any weight may yet be folded in another way.
    copies_.drop_uploaded();
    descriptor = general_->form.descriptor;
    for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i] = {outputs[i].name, descriptor->outputs()[i]};
  }
  copies_.detach_from_file();
}

std::shared_ptr<model::LoadedForm> ModelState::load(model::Form form) {
  for (const std::string& warning : form.warnings)
    state_of(runtime).settings.on_warning(title_.empty() ? warning : fmt::format("{}: {}", title_, warning));
  copies_.spare_what_was_read();
  // The weights come first, so that a damaged or oversized one fails before a long compile.
  model::WeightStore::Weights weights = store_.load(form.graph, form.weights);
  return std::make_shared<model::LoadedForm>(runtime, std::move(form), std::move(weights));
}

/// A read from the device waits for it, so it must not come under the lock.
void ModelState::read_deciding_inputs(std::vector<model::RunInput>& given) {
  std::unique_lock lock(mutex_);
  const std::set<std::size_t> positions = deciding_inputs_;
  lock.unlock();
  for (const std::size_t position : positions)
    given[position].load = [elements = given[position].load()] { return elements; };
}

std::optional<ModelState::Choice> ModelState::recall(const std::vector<model::RunInput>& given) {
  const std::lock_guard lock(mutex_);
  if (auto choice = general_ ? general_->choose(given) : std::nullopt)
    return Choice{std::move(*choice), general_};
  for (auto form = forms_.begin(); form != forms_.end(); ++form) {
    if (auto choice = (*form)->choose(given)) {
      forms_.splice(forms_.begin(), forms_, form);
      return Choice{std::move(*choice), *form};
    }
  }
  return std::nullopt;
}

ModelState::Choice ModelState::choose(std::vector<model::RunInput> given) {
  constexpr std::size_t most_forms = 32;
  read_deciding_inputs(given);
  if (std::optional<Choice> known = recall(given)) return std::move(*known);
  const std::lock_guard making(making_);
  if (std::optional<Choice> known = recall(given)) return std::move(*known);
  const std::shared_ptr<model::LoadedForm> loaded =
      load(maker.form_for(given, general_ ? &general_->form : nullptr));
  Choice choice{loaded->choose(given).value(), loaded};
  const std::lock_guard lock(mutex_);
  for (const auto& [position, elements] : loaded->form.baked_inputs) deciding_inputs_.insert(position);
  forms_.push_front(loaded);
  if (forms_.size() > most_forms) forms_.pop_back();
  return choice;
}

std::vector<Tensor> ModelState::borrow_tensors(const Choice& choice) {
  std::unique_lock lock(mutex_);
  const auto idle =
      std::ranges::find(idle_tensors_, choice.types, [](const auto& entry) { return entry.first; });
  std::vector<Tensor> tensors;
  if (idle != idle_tensors_.end()) {
    tensors = std::move(idle->second);
    idle_tensors_.erase(idle);
    return tensors;
  }
  lock.unlock();
  for (const auto* types : {&choice.types->inputs, &choice.types->outputs}) {
    for (const TensorType& type : *types) tensors.push_back(runtime.empty(type));
  }
  return tensors;
}

void ModelState::return_tensors(const Choice& choice, std::vector<Tensor> tensors) {
  constexpr std::size_t most_idle = 4;
  const std::lock_guard lock(mutex_);
  idle_tensors_.emplace_front(choice.types, std::move(tensors));
  if (idle_tensors_.size() > most_idle) idle_tensors_.pop_back();
}

}  // namespace kiln::detail
