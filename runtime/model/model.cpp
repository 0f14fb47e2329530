#include <kiln/model.h>

#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "generator/layout/tensor_type.h"
#include "runtime/core/runtime_state.h"
#include "runtime/core/tensor_view.h"
#include "runtime/model/host.h"
#include "runtime/model/model_state.h"
#include "runtime/model/onnx/file/reader.h"

namespace kiln {
namespace {

using detail::ModelState;

/// The values in the order of the model's inputs, each checked.
template <typename Value>
std::vector<Value> in_model_order(const ModelState& model, const std::map<std::string, Value>& given) {
  model.process.check();
  std::vector<Value> values;
  const ModelTensor* missing = nullptr;
  for (const ModelTensor& input : model.inputs) {
    const auto found = given.find(input.name);
    if (found != given.end()) values.push_back(found->second);
    if (found == given.end() && missing == nullptr) missing = &input;
  }
  if (values.size() < given.size()) {
    std::vector<std::string_view> names(model.inputs.size());
    std::ranges::transform(model.inputs, names.begin(), &ModelTensor::name);
    for (const auto& [name, value] : given) {
      if (std::ranges::count(names, name) > 0) continue;
      refuse("the model has no input named \"{}\"{}", excerpt(name),
             names.empty() ? "" : "; " + suggestion(name, names));
    }
  }
  if (missing != nullptr) refuse("the input \"{}\" is missing", missing->name);
  for (std::size_t i = 0; i < values.size(); ++i) model.maker.check_input(i, values[i].type());
  return values;
}

/// A plan takes dense tensors, and a model's scales are its own.
Tensor plain_tensor(Runtime& runtime, const Tensor& given) {
  const TensorType& type = given.type();
  if (type.strides.empty() && !type.quantization) return given;
  const Tensor stored(given.buffer(), {type.dtype, type.dims, type.strides}, given.offset());
  return type.strides.empty() ? stored : runtime.apply(OpSpec("identity").finish(), {stored});
}

/// A plan with all its inputs.
struct TensorRun {
  TensorRun(ModelState& model, const std::map<std::string, Tensor>& given)
      : inputs(plain_tensors(model, given)), choice(model.choose(run_inputs(model.runtime))) {
    choice.loaded->add_weights(inputs);
  }

  static std::vector<Tensor> plain_tensors(ModelState& model, const std::map<std::string, Tensor>& given) {
    std::vector<Tensor> tensors = in_model_order(model, given);
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const bool is_foreign =
          storage_of(tensors[i].buffer()).domain != state_of(model.runtime).backend->domain();
      if (is_foreign && tensors[i].type().element_count() > 0)
        refuse("the input \"{}\" belongs to another runtime's context", model.inputs[i].name);
      tensors[i] = plain_tensor(model.runtime, tensors[i]);
    }
    return tensors;
  }

  std::vector<model::RunInput> run_inputs(Runtime& runtime) const {
    std::vector<model::RunInput> given;
    given.reserve(inputs.size());
    for (const Tensor& tensor : inputs) {
      given.push_back({tensor.type(), [&runtime, &tensor] {
                         std::string bytes(tensor.type().span_bytes(), '\0');
                         runtime.read(tensor, bytes.data(), bytes.size());
                         return Bytes::of(std::move(bytes));
                       }});
    }
    return given;
  }

  std::vector<Tensor> inputs;
  ModelState::Choice choice;
};

std::vector<TensorType> types_of(const std::vector<Tensor>& tensors) {
  std::vector<TensorType> types(tensors.size());
  std::ranges::transform(tensors, types.begin(), &Tensor::type);
  return types;
}

/// The CPU back end reads the arrays where they lie, and writes the very memory that is returned.
std::vector<Array> run_in_place(ModelState& model, const ModelState::Choice& choice,
                                const std::vector<Array>& arrays) {
  Runtime& runtime = model.runtime;
  std::vector<Tensor> inputs;
  inputs.reserve(arrays.size());
  for (const Array& array : arrays)
    inputs.push_back(host_tensor(*state_of(runtime).backend, array.type(), array.bytes()));
  choice.loaded->add_weights(inputs);
  std::vector<Tensor> outputs;
  std::vector<Array> results;
  for (const TensorType& type : choice.types->outputs) {
    const Buffer& buffer = outputs.emplace_back(runtime.empty(type)).buffer();
    results.emplace_back(type, buffer.data(), type.span_bytes(), std::make_shared<const Buffer>(buffer));
  }
  choice.plan.run(inputs, outputs).wait();
  return results;
}

Array downloaded(Runtime& runtime, const Tensor& tensor) {
  const std::size_t bytes = tensor.type().span_bytes();
  const std::shared_ptr<std::byte[]> memory(new std::byte[bytes]);
  runtime.read(tensor, memory.get(), bytes);
  return {tensor.type(), memory.get(), bytes, memory};
}

std::vector<Array> run_through_device(ModelState& model, const ModelState::Choice& choice,
                                      const std::vector<Array>& arrays) {
  Runtime& runtime = model.runtime;
  std::vector<Tensor> borrowed = model.borrow_tensors(choice);
  const auto first_output = borrowed.begin() + std::ssize(arrays);
  std::vector<Tensor> inputs(borrowed.begin(), first_output);
  const std::vector<Tensor> outputs(first_output, borrowed.end());
  detail::Backend& backend = *state_of(runtime).backend;
  std::vector<Array> results;
  try {
    // The inputs travel while the host enqueues the launches.
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      if (!arrays[i].bytes().empty())
        backend.start_write(view_of(inputs[i]), static_cast<const std::byte*>(arrays[i].data()));
    }
    choice.loaded->add_weights(inputs);
    backend.keep_order();
    choice.plan.enqueue(inputs, outputs);
    for (const Tensor& output : outputs) results.push_back(downloaded(runtime, output));
  } catch (...) {
    backend.wait_for_queue();
    throw;
  }
  // Without a read, the driver might still be reading the caller's arrays.
  if (std::ranges::all_of(results, &std::string_view::empty, &Array::bytes)) backend.wait_for_queue();
  model.return_tensors(choice, std::move(borrowed));
  return results;
}

template <typename Value>
std::map<std::string, Value> by_output_name(const ModelState& model, std::vector<Value> values) {
  std::map<std::string, Value> named;
  for (std::size_t i = 0; i < values.size(); ++i) named.emplace(model.outputs[i].name, std::move(values[i]));
  return named;
}

}  // namespace

Array::Array(TensorType type, const void* data, std::size_t bytes, std::shared_ptr<const void> owner)
    : type_(checked_type(std::move(type))), data_(data), owner_(std::move(owner)) {
  type_.quantization.reset();
  if (!type_.strides.empty()) refuse("an array must be dense, and {} is not", to_string(type_));
  if (bytes != type_.span_bytes())
    refuse("{} needs {} bytes, not {}", to_string(type_), type_.span_bytes(), bytes);
  if (data == nullptr && bytes > 0) refuse("the array's pointer is null");
}

Model::Model(const Runtime& runtime, const std::filesystem::path& path, const ModelOptions& options)
    : state_(with_context(path.c_str(), [&] {
        return detail::make_shared_until_fork<ModelState>(
            runtime, importer::inline_functions(importer::read_model(path, options.data_folder)), options,
            path.string());
      })) {}

Model Model::from_bytes(const Runtime& runtime, const void* bytes, std::size_t size,
                        const ModelOptions& options) {
  if (bytes == nullptr && size > 0) refuse("the model's pointer is null");
  return with_context("the model", [&] {
    importer::OnnxModel model =
        importer::parse_model({static_cast<const char*>(bytes), size}, options.data_folder);
    return Model(detail::make_shared_until_fork<ModelState>(
        runtime, importer::inline_functions(std::move(model)), options, ""));
  });
}

const std::vector<ModelTensor>& Model::inputs() const noexcept {
  return state_->inputs;
}

const std::vector<ModelTensor>& Model::outputs() const noexcept {
  return state_->outputs;
}

const std::optional<Descriptor>& Model::descriptor() const noexcept {
  return state_->descriptor;
}

std::map<std::string, Tensor> Model::run(const std::map<std::string, Tensor>& inputs) const {
  const TensorRun launch(*state_, inputs);
  std::vector<Tensor> outputs;
  for (const TensorType& type : launch.choice.types->outputs) outputs.push_back(state_->runtime.empty(type));
  state_of(state_->runtime).backend->keep_order();
  const Event ready = launch.choice.plan.run(launch.inputs, outputs);
  for (Tensor& output : outputs) detail::Access::ready(output) = ready;
  return by_output_name(*state_, std::move(outputs));
}

std::map<std::string, Array> Model::run(const std::map<std::string, Array>& inputs) const {
  const std::vector<Array> arrays = in_model_order(*state_, inputs);
  std::vector<model::RunInput> given;
  given.reserve(arrays.size());
  for (const Array& array : arrays)
    given.push_back({array.type(), [&array] { return Bytes{array.bytes()}; }});
  const auto run = state_->runtime.native_queue() == nullptr ? run_in_place : run_through_device;
  return by_output_name(*state_, run(*state_, state_->choose(std::move(given)), arrays));
}

Profile Model::profile(const std::map<std::string, Tensor>& inputs, const ProfileOptions& options) const {
  const TensorRun launch(*state_, inputs);
  const Plan& plan = launch.choice.plan;
  // The plan may be another model's, whose equal nodes are in another order.
  Descriptor own = launch.choice.loaded->form.descriptor;
  if (own.names() != plan.descriptor().names()) own = own.bind(own.sizes_of(types_of(launch.inputs)));
  Profile result = kiln::profile(state_->runtime, plan, launch.inputs, {options.runs, own});
  for (LaunchProfile& row : result.launches) {
    row.nodes.clear();
    for (const std::size_t position : row.positions) {
      for (const std::string& name : launch.choice.loaded->form.origins[position]) {
        if (std::ranges::count(row.nodes, name) == 0) row.nodes.push_back(name);
      }
    }
  }
  return result;
}

}  // namespace kiln
