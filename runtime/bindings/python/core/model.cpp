#include <kiln/model.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "runtime/bindings/python/core/bindings.h"
#include "runtime/bindings/python/core/gil.h"
#include "runtime/bindings/python/core/numpy_arrays.h"
#include "runtime/bindings/python/core/package.h"
#include "runtime/bindings/python/core/runtime_object.h"
#include "runtime/bindings/python/core/tensor_object.h"

namespace kiln::python {
namespace {

std::string string_of(const nb::bytes& bytes) {
  return {bytes.c_str(), bytes.size()};
}

/// Names cross over as bytes, since those in a file need not be UTF-8.
std::string name_in(nb::handle key) {
  return string_of(nb::cast<nb::bytes>(key));
}

/// `source` is a path's bytes, or else the model's.
Model load_model(RuntimeObject& runtime, const nb::bytes& source, bool is_path, const Sizes& dims,
                 bool is_half, const nb::bytes& data_folder, bool stateful,
                 std::optional<std::uint64_t> seed) {
  const ModelOptions options{dims, is_half ? Precision::f16 : Precision::f32, string_of(data_folder),
                             stateful, seed};
  const std::string_view content(source.c_str(), source.size());
  return without_gil([&] {
    return is_path ? Model(runtime.runtime(), content, options)
                   : Model::from_bytes(runtime.runtime(), content.data(), content.size(), options);
  });
}

nb::list listed(const std::vector<ModelTensor>& tensors) {
  nb::list rows;
  for (const auto& [name, type, has_dims] : tensors)
    rows.append(nb::make_tuple(nb::bytes(name.data(), name.size()), type_to_python(type), has_dims));
  return rows;
}

/// A state with its model.
struct Conversation {
  Model model;
  State state;
};

const Model& model_of(const Model& model) {
  return model;
}
const Model& model_of(const Conversation& conversation) {
  return conversation.model;
}
const Model& runner_of(const Model& model) {
  return model;
}
State& runner_of(Conversation& conversation) {
  return conversation.state;
}

/// Each value is a dense array and whether it holds bf16. The results are in the model's order.
template <typename Self>
nb::list run_on_arrays(Self& self, const nb::dict& inputs) {
  std::map<std::string, Array> arrays;
  for (const auto& [key, value] : inputs) {
    HostView view = view_numpy(value[0]).value();
    if (nb::cast<bool>(value[1])) view.type.dtype = DType::bf16;
    arrays.emplace(name_in(key), Array(view.type, view.data, view.type.span_bytes()));
  }
  const std::map<std::string, Array> results = without_gil([&] { return runner_of(self).run(arrays); });
  nb::list outputs;
  for (const ModelTensor& output : model_of(self).outputs()) {
    const Array& array = results.at(output.name);
    const nb::capsule owner(new Array(array), [](void* held) noexcept { delete static_cast<Array*>(held); });
    outputs.append(numpy_on({const_cast<void*>(array.data()), array.type(), true}, owner));
  }
  return outputs;
}

std::map<std::string, Tensor> tensors_in(const nb::dict& inputs) {
  std::map<std::string, Tensor> tensors;
  for (const auto& [key, value] : inputs)
    tensors.emplace(name_in(key), nb::cast<const TensorObject&>(value).tensor);
  return tensors;
}

template <typename Self>
nb::list run_on_tensors(Self& self, nb::handle runtime_object, const nb::dict& inputs) {
  auto& runtime = nb::cast<RuntimeObject&>(runtime_object);
  const std::map<std::string, Tensor> tensors = tensors_in(inputs);
  const std::map<std::string, Tensor> results = without_gil([&] { return runner_of(self).run(tensors); });
  for (const auto& [key, value] : inputs) {
    const auto& given = nb::cast<const TensorObject&>(value);
    if (given.owner && !results.empty())
      runtime.hold(results.begin()->second.ready(), given.tensor.buffer(), given.owner);
  }
  runtime.release_finished();
  nb::list outputs;
  for (const ModelTensor& output : model_of(self).outputs())
    outputs.append(to_python({results.at(output.name), nb::borrow(runtime_object)}));
  return outputs;
}

template <typename Self>
Profile profile_model(Self& self, const nb::dict& inputs, int runs) {
  const std::map<std::string, Tensor> tensors = tensors_in(inputs);
  return without_gil([&] { return runner_of(self).profile(tensors, {runs}); });
}

template <typename Self>
nb::class_<Self> bind_runs(nb::module_& module, const char* name) {
  return nb::class_<Self>(module, name)
      .def("run_on_arrays", run_on_arrays<Self>)
      .def("run_on_tensors", run_on_tensors<Self>)
      .def("profile", profile_model<Self>);
}

}  // namespace

void bind_model(nb::module_& module) {
  module.def("load_model", load_model, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg().none());
  bind_runs<Model>(module, "Model")
      .def("inputs", [](const Model& self) { return listed(self.inputs()); })
      .def("outputs", [](const Model& self) { return listed(self.outputs()); })
      .def("descriptors", [](const Model& self) { return self.descriptors(); })
      .def("new_state", [](const Model& self, std::int64_t capacity, const Sizes& dims) {
        return without_gil([&] { return Conversation{self, State(self, capacity, dims)}; });
      });
  // These wait for a run of another thread.
  bind_runs<Conversation>(module, "State")
      .def("length",
           [](const Conversation& self) { return without_gil([&] { return self.state.length(); }); })
      .def("rewind",
           [](Conversation& self, std::int64_t length) { without_gil([&] { self.state.rewind(length); }); });
}

}  // namespace kiln::python
