#include "runtime/model/runs.h"

#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "runtime/core/runtime_state.h"
#include "runtime/core/tensor_view.h"
#include "runtime/model/array_transfers.h"
#include "runtime/model/run_segments.h"

namespace kiln::model {
namespace {

using detail::KvCache;
using detail::ModelState;
using Choice = ModelState::Choice;

template <typename Value>
void append(std::vector<Value>& list, const std::vector<Value>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

/// A plan takes dense tensors, and a model's scales are its own.
Tensor plain_tensor(Runtime& runtime, const Tensor& given) {
  const TensorType& type = given.type();
  if (type.strides.empty() && !type.quantization) return given;
  const Tensor stored(given.buffer(), {type.dtype, type.dims, type.strides}, given.offset());
  return type.strides.empty() ? stored : runtime.apply(OpSpec("identity").finish(), {stored});
}

std::vector<RunInput> run_inputs(Runtime& runtime, const std::vector<Tensor>& tensors) {
  std::vector<RunInput> given;
  given.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    given.push_back({tensor.type(), [&runtime, &tensor] {
                       std::string bytes(tensor.type().span_bytes(), '\0');
                       runtime.read(tensor, bytes.data(), bytes.size());
                       return Bytes::of(std::move(bytes));
                     }});
  }
  return given;
}

void add_launches(Profile& whole, Profile part, const Segment& segment) {
  for (LaunchProfile& row : part.launches) {
    row.start_us += whole.us;
    row.nodes.clear();
    for (const std::size_t position : row.positions) {
      for (const std::string& name : segment.origins[position]) {
        if (std::ranges::count(row.nodes, name) == 0) row.nodes.push_back(name);
      }
    }
  }
  append(whole.launches, part.launches);
  whole.us += part.us;
  whole.device = part.device;
}

class Run {
 public:
  Run(ModelState& model, KvCache* cache) : model_(model), cache_(cache), runtime_(model.runtime) {
    model.process.check();
    if (cache != nullptr) lock_ = std::unique_lock(cache->mutex);
    if (cache == nullptr && model.stateful_form() != nullptr)
      refuse("the model is stateful, so it runs through one of its states");
    if (model.graph.takes_seed) seed_ = model.next_seed();
  }

  Tensors on_tensors(const Tensors& given) { return by_output_name(through_segments(plain_tensors(given))); }

  void into(const Tensors& given, const PlaceOutput& place) {
    place_ = &place;
    waits_ = runtime_.native_queue() == nullptr;
    through_segments(plain_tensors(given));
  }

  Arrays on_arrays(const Arrays& given) {
    std::vector<Array> arrays = in_model_order(given);
    if (seed_) arrays.push_back(*seed_);
    const std::vector<Tensor> pasts = cache_ != nullptr ? cache_->pasts() : std::vector<Tensor>();
    std::vector<RunInput> inputs;
    inputs.reserve(arrays.size() + pasts.size());
    for (const Array& array : arrays)
      inputs.push_back({array.type(), [&array] { return Bytes{array.bytes()}; }});
    for (const Tensor& past : pasts) inputs.push_back({past.type()});
    const Choice choice = model_.choose(std::move(inputs));
    if (runtime_.native_queue() != nullptr && choice.loaded->segments.size() == 1)
      return by_output_name(through_pool(choice, arrays, pasts));

    std::vector<Tensor> tensors;
    tensors.reserve(arrays.size());
    for (const Array& array : arrays) tensors.push_back(uploaded(runtime_, array));
    append(tensors, pasts);
    waits_ = true;
    std::vector<Array> results;
    try {
      for (const Tensor& output : through_segments(tensors, choice))
        results.push_back(downloaded(runtime_, output));
    } catch (...) {
      // The device may be reading the caller's arrays.
      state_of(runtime_).backend->wait_for_queue();
      throw;
    }
    return by_output_name(std::move(results));
  }

  Profile profiled(const Tensors& given, int runs) {
    profile_runs_ = runs;
    through_segments(plain_tensors(given));
    return std::move(profile_);
  }

 private:
  /// Each is checked.
  template <typename Value>
  std::vector<Value> in_model_order(const std::map<std::string, Value>& given) const {
    std::vector<Value> values;
    const ModelTensor* missing = nullptr;
    for (const ModelTensor& input : model_.inputs) {
      const auto found = given.find(input.name);
      if (found != given.end()) values.push_back(found->second);
      if (found == given.end() && missing == nullptr) missing = &input;
    }
    if (values.size() < given.size()) {
      std::vector<std::string_view> names(model_.inputs.size());
      std::ranges::transform(model_.inputs, names.begin(), &ModelTensor::name);
      for (const auto& [name, value] : given) {
        if (std::ranges::count(names, name) > 0) continue;
        refuse("the model has no input named \"{}\"{}{}", excerpt(name),
               cache_ != nullptr ? " beside those that its state holds" : "",
               names.empty() ? "" : "; " + suggestion(name, names));
      }
    }
    if (missing != nullptr) refuse("the input \"{}\" is missing", missing->name);
    for (std::size_t i = 0; i < values.size(); ++i) {
      model_.check_input(i, values[i].type());
      if (cache_ != nullptr) cache_->check_input(i, values[i].type());
    }
    return values;
  }

  template <typename Value>
  std::map<std::string, Value> by_output_name(std::vector<Value> values) const {
    std::map<std::string, Value> named;
    for (std::size_t i = 0; i < values.size(); ++i)
      named.emplace(model_.outputs[i].name, std::move(values[i]));
    return named;
  }

  /// All of a form's inputs.
  std::vector<Tensor> plain_tensors(const Tensors& given) {
    std::vector<Tensor> tensors = in_model_order(given);
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const bool is_foreign = storage_of(tensors[i].buffer()).domain != state_of(runtime_).backend->domain();
      if (is_foreign && tensors[i].type().element_count() > 0)
        refuse("the input \"{}\" belongs to another runtime's context", model_.inputs[i].name);
      tensors[i] = plain_tensor(runtime_, tensors[i]);
    }
    if (seed_) tensors.push_back(uploaded(runtime_, *seed_));
    if (cache_ != nullptr) append(tensors, cache_->pasts());
    return tensors;
  }

  std::vector<Tensor> state_outputs(const LoadedSegment::Choice& choice) const {
    return cache_ != nullptr ? cache_->room_for(*choice.outputs) : std::vector<Tensor>();
  }

  /// A run on arrays, in one plan.
  std::vector<Array> through_pool(const Choice& choice, const std::vector<Array>& arrays,
                                  const std::vector<Tensor>& pasts) {
    const std::vector<Tensor> fresh = state_outputs(choice);
    // What the host and the device share takes no buffer from the pool.
    std::vector<std::optional<Tensor>> shared;
    std::vector<TensorType> types;
    for (const Array& array : arrays) {
      if (!shared.emplace_back(in_place(runtime_, array))) types.push_back(array.type());
    }
    for (const TensorType& type : std::span(*choice.outputs).first(choice.outputs->size() - fresh.size())) {
      const bool is_shared = memory_to_share(runtime_, type) != nullptr;
      if (!shared.emplace_back(is_shared ? std::optional(output_for_host(runtime_, type)) : std::nullopt))
        types.push_back(type);
    }
    std::vector<Tensor> borrowed = model_.buffers.borrow(runtime_, types);
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
    for (auto next = borrowed.begin(); const std::optional<Tensor>& own : shared)
      (inputs.size() < arrays.size() ? inputs : outputs).push_back(own ? *own : *next++);
    detail::Backend& backend = *state_of(runtime_).backend;
    std::vector<Array> results;
    try {
      // The inputs travel while the host enqueues the launches.
      for (std::size_t i = 0; i < arrays.size(); ++i) {
        if (!shared[i] && !arrays[i].bytes().empty())
          backend.start_write(view_of(inputs[i]), static_cast<const std::byte*>(arrays[i].data()));
      }
      append(inputs, pasts);
      append(outputs, fresh);
      choice.loaded->segments.front().add_weights(inputs);
      backend.keep_order();
      choice.plan.enqueue(inputs, outputs);
      for (const Tensor& output : std::span(outputs).first(outputs.size() - fresh.size()))
        results.push_back(downloaded(runtime_, output));
    } catch (...) {
      backend.wait_for_queue();
      throw;
    }
    // Without a read, the driver might still be reading the caller's arrays.
    if (std::ranges::all_of(results, &std::string_view::empty, &Array::bytes)) backend.wait_for_queue();
    model_.buffers.give_back(std::move(borrowed));
    if (cache_ != nullptr) cache_->advance(*choice.outputs);
    return results;
  }

  std::vector<Tensor> through_segments(const std::vector<Tensor>& inputs) {
    return through_segments(inputs, model_.choose(run_inputs(runtime_, inputs)));
  }

  std::vector<Tensor> through_segments(const std::vector<Tensor>& inputs, const Choice& choice) {
    const auto run_segment = [&](std::size_t number, std::vector<Tensor> operands) {
      LoadedSegment& segment = choice.loaded->segments[number];
      const std::optional<LoadedSegment::Choice> own = number == 0
                                                           ? std::optional<LoadedSegment::Choice>(choice)
                                                           : segment.choose(run_inputs(runtime_, operands));
      return own ? std::optional(launch(segment, *own, std::move(operands),
                                        number + 1 == choice.loaded->segments.size()))
                 : std::nullopt;
    };
    if (auto outputs = run_segments(runtime_, choice.loaded->form, inputs, run_segment))
      return std::move(*outputs);
    const Choice baked = model_.choose(run_inputs(runtime_, inputs), DataSizes::baked);
    profile_ = {};
    return launch(baked.loaded->segments.front(), baked, inputs, true);
  }

  /// Returns the outputs that no state takes.
  std::vector<Tensor> launch(const LoadedSegment& loaded, const LoadedSegment::Choice& choice,
                             std::vector<Tensor> inputs, bool is_last) {
    const std::vector<Tensor> fresh = state_outputs(choice);
    loaded.add_weights(inputs);
    if (profile_runs_) time(loaded.segment, choice.plan, inputs);
    std::vector<Tensor> outputs;
    for (const TensorType& type : std::span(*choice.outputs).first(choice.outputs->size() - fresh.size()))
      outputs.push_back(is_last && place_ != nullptr ? (*place_)(outputs.size(), type)
                        : is_last && waits_          ? output_for_host(runtime_, type)
                                                     : runtime_.empty(type));
    std::vector<Tensor> all = outputs;
    append(all, fresh);
    state_of(runtime_).backend->keep_order();
    if (place_ != nullptr && !waits_) {
      choice.plan.enqueue(inputs, all);
      return outputs;
    }
    const Event ready = choice.plan.run(inputs, all);
    if (waits_) ready.wait();
    for (Tensor& output : outputs) detail::Access::ready(output) = ready;
    if (cache_ != nullptr && !profile_runs_) cache_->advance(*choice.outputs);
    return outputs;
  }

  void time(const Segment& segment, const Plan& plan, const std::vector<Tensor>& inputs) {
    // The plan may be another model's, whose equal nodes are in another order.
    std::vector<TensorType> types(inputs.size());
    std::ranges::transform(inputs, types.begin(), &Tensor::type);
    Sizes baked = segment.descriptor.sizes_of(types);
    for (const std::string& name : plan.descriptor().names()) baked.erase(name);
    const ProfileOptions options{profile_runs_.value(), segment.descriptor.bind(baked)};
    add_launches(profile_, kiln::profile(runtime_, plan, inputs, options), segment);
  }

  ModelState& model_;
  KvCache* cache_;
  Runtime& runtime_;
  std::unique_lock<std::mutex> lock_;
  std::optional<Array> seed_;
  const PlaceOutput* place_ = nullptr;
  /// Whether a bad index is thrown at once.
  bool waits_ = false;
  std::optional<int> profile_runs_;
  Profile profile_;
};

}  // namespace

Tensors run(ModelState& model, KvCache* cache, const Tensors& inputs) {
  return Run(model, cache).on_tensors(inputs);
}

Arrays run(ModelState& model, KvCache* cache, const Arrays& inputs) {
  return Run(model, cache).on_arrays(inputs);
}

void run_into(ModelState& model, const Tensors& inputs, const PlaceOutput& place) {
  Run(model, nullptr).into(inputs, place);
}

Profile profile(ModelState& model, KvCache* cache, const Tensors& inputs, int runs) {
  return Run(model, cache).profiled(inputs, runs);
}

}  // namespace kiln::model
