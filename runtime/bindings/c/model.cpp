// Models, and the host arrays that they give.
#include "runtime/bindings/c/boundary.h"
#include "runtime/bindings/c/handles.h"

namespace kiln::c {
namespace {

/// They point into `tensors`.
std::vector<kiln_model_tensor> tensor_views(const std::vector<ModelTensor>& tensors) {
  std::vector<kiln_model_tensor> views;
  for (const ModelTensor& tensor : tensors) {
    kiln_model_tensor& view =
        views.emplace_back(kiln_model_tensor{tensor.name.c_str(), to_c(tensor.type), {}, tensor.has_dims});
    for (std::size_t axis = 0; axis < tensor.type.names.size(); ++axis)
      view.dim_names[axis] = tensor.type.names[axis].empty() ? nullptr : tensor.type.names[axis].c_str();
  }
  return views;
}

std::vector<kiln_descriptor> descriptor_handles(const Model& model) {
  std::vector<kiln_descriptor> handles;
  for (const Descriptor& descriptor : model.descriptors()) handles.push_back({descriptor});
  return handles;
}

ModelOptions model_options(const kiln_model_options* options) {
  static_assert(static_cast<int>(Precision::f16) == KILN_PRECISION_F16);
  const kiln_model_options given = read_struct(options, "options");
  return {from_c(given.dims, given.dim_count), static_cast<Precision>(given.precision),
          given.data_folder != nullptr ? given.data_folder : "", given.stateful != 0,
          given.seed != nullptr ? std::optional(*given.seed) : std::nullopt};
}

template <typename Value>
std::map<std::string, Value> by_input_name(const Model& model, std::vector<Value> values) {
  if (values.size() != model.inputs().size())
    refuse("the model takes {} inputs, not {}", model.inputs().size(), values.size());
  std::map<std::string, Value> named;
  for (std::size_t i = 0; i < values.size(); ++i) named.emplace(model.inputs()[i].name, std::move(values[i]));
  return named;
}

std::vector<Array> arrays_of(const kiln_host_input* inputs, std::size_t count) {
  std::vector<Array> arrays;
  for (const kiln_host_input& input : array_of(inputs, count, "inputs")) {
    with_context(fmt::format("inputs[{}]", arrays.size()),
                 [&] { arrays.emplace_back(from_c(input.type), input.data, input.bytes); });
  }
  return arrays;
}

/// The runner is the model, or one of its states.
template <typename Runner, typename Value>
std::vector<Value> run_in_order(const Model& model, Runner& runner, std::vector<Value> inputs,
                                std::size_t output_count) {
  check_room("outputs", output_count, model.outputs().size());
  const std::map<std::string, Value> results = runner.run(by_input_name(model, std::move(inputs)));
  std::vector<Value> outputs;
  for (const ModelTensor& output : model.outputs()) outputs.push_back(results.at(output.name));
  return outputs;
}

}  // namespace
}  // namespace kiln::c

using namespace kiln::c;

struct kiln_model {
  kiln::Model value;
  std::vector<kiln_model_tensor> inputs = tensor_views(value.inputs());
  std::vector<kiln_model_tensor> outputs = tensor_views(value.outputs());
  std::vector<kiln_descriptor> descriptors = descriptor_handles(value);
};

struct kiln_state {
  kiln::Model model;
  kiln::State value;
};

struct kiln_array {
  kiln::Array value;
  kiln_type type = to_c(value.type());
};

kiln_status kiln_model_load(const kiln_runtime* runtime, const char* path, const kiln_model_options* options,
                            kiln_model** model) {
  return give(model, "model", [&] {
    return kiln::Model(required(runtime, "runtime").value, &required(path, "path"), model_options(options));
  });
}

kiln_status kiln_model_from_bytes(const kiln_runtime* runtime, const void* bytes, size_t size,
                                  const kiln_model_options* options, kiln_model** model) {
  return give(model, "model", [&] {
    const std::string_view file = text_of(static_cast<const char*>(bytes), size, "bytes");
    return kiln::Model::from_bytes(required(runtime, "runtime").value, file.data(), file.size(),
                                   model_options(options));
  });
}

void kiln_model_release(kiln_model* model) {
  delete model;
}

size_t kiln_model_input_count(const kiln_model* model) {
  return model != nullptr ? model->inputs.size() : 0;
}

size_t kiln_model_output_count(const kiln_model* model) {
  return model != nullptr ? model->outputs.size() : 0;
}

const kiln_model_tensor* kiln_model_input(const kiln_model* model, size_t index) {
  return index < kiln_model_input_count(model) ? &model->inputs[index] : nullptr;
}

const kiln_model_tensor* kiln_model_output(const kiln_model* model, size_t index) {
  return index < kiln_model_output_count(model) ? &model->outputs[index] : nullptr;
}

const kiln_descriptor* kiln_model_descriptor(const kiln_model* model, size_t index) {
  return model != nullptr && index < model->descriptors.size() ? &model->descriptors[index] : nullptr;
}

kiln_status kiln_model_run(const kiln_model* model, kiln_tensor* const* inputs, size_t input_count,
                           kiln_tensor** outputs, size_t output_count) {
  return give_all(outputs, output_count, "outputs", [&] {
    const kiln::Model& value = required(model, "model").value;
    return run_in_order(value, value, values_of(inputs, input_count, "inputs"), output_count);
  });
}

kiln_status kiln_model_run_host(const kiln_model* model, const kiln_host_input* inputs, size_t input_count,
                                kiln_array** outputs, size_t output_count) {
  return give_all(outputs, output_count, "outputs", [&] {
    const kiln::Model& value = required(model, "model").value;
    return run_in_order(value, value, arrays_of(inputs, input_count), output_count);
  });
}

kiln_status kiln_model_profile(const kiln_model* model, kiln_tensor* const* inputs, size_t input_count,
                               const kiln_profile_options* options, kiln_profile** profile) {
  return give(profile, "profile", [&] {
    const kiln::Model& value = required(model, "model").value;
    return value.profile(by_input_name(value, values_of(inputs, input_count, "inputs")),
                         profile_options(options));
  });
}

kiln_status kiln_state_create(const kiln_model* model, int64_t capacity, const kiln_size* dims,
                              size_t dim_count, kiln_state** state) {
  return give(state, "state", [&] {
    const kiln::Model& value = required(model, "model").value;
    return kiln_state{value, kiln::State(value, capacity, from_c(dims, dim_count))};
  });
}

void kiln_state_release(kiln_state* state) {
  delete state;
}

int64_t kiln_state_length(const kiln_state* state) {
  return state != nullptr ? state->value.length() : 0;
}

kiln_status kiln_state_rewind(kiln_state* state, int64_t length) {
  return guarded([&] { required(state, "state").value.rewind(length); });
}

kiln_status kiln_state_run(kiln_state* state, kiln_tensor* const* inputs, size_t input_count,
                           kiln_tensor** outputs, size_t output_count) {
  return give_all(outputs, output_count, "outputs", [&] {
    auto& [model, value] = required(state, "state");
    return run_in_order(model, value, values_of(inputs, input_count, "inputs"), output_count);
  });
}

kiln_status kiln_state_run_host(kiln_state* state, const kiln_host_input* inputs, size_t input_count,
                                kiln_array** outputs, size_t output_count) {
  return give_all(outputs, output_count, "outputs", [&] {
    auto& [model, value] = required(state, "state");
    return run_in_order(model, value, arrays_of(inputs, input_count), output_count);
  });
}

kiln_status kiln_state_profile(const kiln_state* state, kiln_tensor* const* inputs, size_t input_count,
                               const kiln_profile_options* options, kiln_profile** profile) {
  return give(profile, "profile", [&] {
    const auto& [model, value] = required(state, "state");
    return value.profile(by_input_name(model, values_of(inputs, input_count, "inputs")),
                         profile_options(options));
  });
}

const kiln_type* kiln_array_type(const kiln_array* array) {
  return array != nullptr ? &array->type : nullptr;
}

const void* kiln_array_data(const kiln_array* array) {
  return array != nullptr ? array->value.data() : nullptr;
}

void kiln_array_release(kiln_array* array) {
  delete array;
}
