#include "runtime/model/model_state.h"

#include <numeric>
#include <random>

#include "generator/base/fail.h"
#include "runtime/core/runtime_state.h"

namespace kiln::detail {

ModelState::ModelState(const Runtime& device, importer::ModelGraph read, const ModelOptions& options,
                       std::string title)
    : runtime(device),
      graph(importer::with_seed_input(std::move(read))),
      maker(graph, options),
      inputs(maker.inputs()),
      outputs(maker.outputs()),
      title_(std::move(title)),
      input_positions_(inputs.size()),
      copies_(graph),
      store_(runtime) {
  std::iota(input_positions_.begin(), input_positions_.end(), 0);
  if (graph.takes_seed) {
    // Runs count up from these, so neighbouring seeds must start far apart.
    const auto spread = [](std::uint64_t seed) { return std::mt19937_64(seed)(); };
    seeds_ = {spread(options.seed.value_or(0)),
              spread(options.seed ? *options.seed : std::random_device()())};
  }
  std::variant<model::Form, std::string> general = maker.general_form();
  if (auto* made = std::get_if<model::Form>(&general)) {
    general_ = load(std::move(*made));
    const model::Form& form = general_->form;
    // Without this form, or where its sizes may have to be worked out on the host, any weight may yet be
    // needed.
    if (form.segments.size() == 1) copies_.drop_uploaded();
    descriptors = form.descriptors();
    leave_out_state(form.graph);
    for (std::size_t i = 0; i < outputs.size(); ++i)
      outputs[i] = {outputs[i].name, form.segments.back().descriptor.outputs()[i]};
  }
  copies_.detach_from_file();
}

void ModelState::leave_out_state(const model::Graph& stateful) {
  for (auto past = stateful.pasts.rbegin(); past != stateful.pasts.rend(); ++past) {
    const auto place = std::ranges::find(input_positions_, past->input);
    inputs.erase(inputs.begin() + (place - input_positions_.begin()));
    input_positions_.erase(place);
    outputs.erase(outputs.begin() + static_cast<std::ptrdiff_t>(past->output));
  }
}

const model::Form* ModelState::stateful_form() const {
  return general_ && !general_->form.graph.pasts.empty() ? &general_->form : nullptr;
}

void ModelState::check_input(std::size_t position, const TensorType& given) const {
  maker.check_input(input_positions_[position], given);
}

Array ModelState::next_seed() {
  const std::uint64_t run = runs_++;
  return {importer::seed_type(), std::vector{seeds_[0] + run, seeds_[1] + run}};
}

std::shared_ptr<model::LoadedForm> ModelState::load(model::Form form) {
  for (const std::string& warning : form.warnings)
    state_of(runtime).settings.on_warning(title_.empty() ? warning : fmt::format("{}: {}", title_, warning));
  copies_.spare_what_was_read();
  return std::make_shared<model::LoadedForm>(runtime, std::move(form), store_);
}

/// A read from the device waits for it, so it must not come under the lock.
void ModelState::read_deciding_inputs(std::vector<model::RunInput>& given) {
  std::unique_lock lock(mutex_);
  const std::set<std::size_t> positions = deciding_inputs_;
  lock.unlock();
  for (const std::size_t position : positions)
    given[position].load = [elements = given[position].load()] { return elements; };
}

std::optional<ModelState::Choice> ModelState::recall(const std::vector<model::RunInput>& given,
                                                     model::DataSizes data_sizes) {
  const auto choice_in = [&](const std::shared_ptr<model::LoadedForm>& loaded) -> std::optional<Choice> {
    if (!loaded || (data_sizes == model::DataSizes::baked && loaded->segments.size() > 1) ||
        !loaded->form.has_elements(given))
      return std::nullopt;
    std::optional<model::LoadedSegment::Choice> choice = loaded->segments.front().choose(given);
    return choice ? std::optional(Choice{std::move(*choice), loaded}) : std::nullopt;
  };
  if (std::optional<Choice> choice = choice_in(general_)) return choice;
  const std::lock_guard lock(mutex_);
  for (auto form = forms_.begin(); form != forms_.end(); ++form) {
    if (std::optional<Choice> choice = choice_in(*form)) {
      forms_.splice(forms_.begin(), forms_, form);
      return choice;
    }
  }
  return std::nullopt;
}

ModelState::Choice ModelState::choose(std::vector<model::RunInput> given, model::DataSizes data_sizes) {
  constexpr std::size_t most_forms = 32;
  read_deciding_inputs(given);
  if (std::optional<Choice> known = recall(given, data_sizes)) return std::move(*known);
  if (const model::Form* form = stateful_form())
    with_context("the inputs do not continue the state", [&] { form->segments.front().sizes_for(given); });
  const std::lock_guard making(making_);
  if (std::optional<Choice> known = recall(given, data_sizes)) return std::move(*known);
  const std::shared_ptr<model::LoadedForm> loaded =
      load(maker.form_for(given, general_ ? &general_->form : nullptr, data_sizes));
  Choice choice{loaded->segments.front().choose(given).value(), loaded};
  const std::lock_guard lock(mutex_);
  for (const auto& [position, elements] : loaded->form.baked_inputs) deciding_inputs_.insert(position);
  forms_.push_front(loaded);
  if (forms_.size() > most_forms) forms_.pop_back();
  return choice;
}

}  // namespace kiln::detail
