#include "runtime/bindings/python/core/tensor_object.h"

#include "runtime/bindings/python/core/gil.h"
#include "runtime/bindings/python/core/numpy_arrays.h"
#include "runtime/bindings/python/core/package.h"
#include "runtime/bindings/python/core/runtime_object.h"

namespace kiln::python {
namespace {

RuntimeObject& runtime_of(const TensorObject& self) {
  return *nb::inst_ptr<RuntimeObject>(self.runtime);
}

nb::object make_view(const TensorObject& self, nb::handle type, std::size_t offset) {
  TensorObject view = self;
  view.tensor = Tensor(self.tensor.buffer(), type_from_python(type), offset);
  return to_python(std::move(view));
}

/// The tensor's own memory on the CPU back end, and else a copy.
nb::object to_array(const TensorObject& self) {
  const Event ready = self.ready;
  if (runtime_of(self).is_cpu()) {
    ready.wait();
    return numpy_on(view_tensor(self.tensor, self.is_writable), nb::find(self));
  }
  nb::object array = numpy_like(self.tensor.type());
  const HostView host = view_numpy(array).value();
  Runtime& runtime = runtime_of(self).runtime();
  const WithoutGil released;
  ready.wait();
  runtime.read(self.tensor, host.data, host.type.span_bytes());
  return array;
}

void write_array(TensorObject& self, nb::handle dense_array) {
  self.check_writable();
  const HostView host = view_numpy(dense_array).value();
  Runtime& runtime = runtime_of(self).runtime();
  without_gil([&] { runtime.write(self.tensor, host.data, host.type.span_bytes()); });
  self.set_ready({}, nullptr);
}

/// A runtime's `on_log` may refer to a tensor, which makes a cycle.
int traverse_tensor(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (!nb::inst_ready(self)) return 0;
  const auto& tensor = *nb::inst_ptr<TensorObject>(self);
  Py_VISIT(tensor.runtime.ptr());
  Py_VISIT(tensor.owner.ptr());
  return 0;
}

}  // namespace

void TensorObject::check_writable() const {
  if (!is_writable)
    throw Error(ErrorCode::invalid_argument, "the tensor is read-only, as the array that it wraps is");
}

nb::object to_python(TensorObject tensor) {
  nb::object object = nb::inst_alloc(package.tensor_class);
  new (nb::inst_ptr<TensorObject>(object)) TensorObject(std::move(tensor));
  nb::inst_mark_ready(object);
  return object;
}

TensorObject* as_tensor(nb::handle object) {
  return object.type().is(package.tensor_class) && nb::inst_ready(object) ? nb::inst_ptr<TensorObject>(object)
                                                                          : nullptr;
}

HostView view_tensor(const Tensor& tensor, bool is_writable) {
  return {static_cast<std::byte*>(tensor.buffer().data()) + tensor.offset(), tensor.type(), is_writable};
}

void bind_tensor(nb::module_& module) {
  static const PyType_Slot slots[]{{Py_tp_traverse, reinterpret_cast<void*>(traverse_tensor)}, {0, nullptr}};
  nb::class_<TensorObject>(module, "Tensor", nb::type_slots(slots))
      .def("_type", [](const TensorObject& self) { return type_to_python(self.tensor.type()); })
      .def("_dtype", [](const TensorObject& self) { return numpy_name(self.tensor.type().dtype); })
      .def("_runtime", [](const TensorObject& self) { return self.runtime; })
      .def("_owner", [](const TensorObject& self) { return self.owner ? self.owner : nb::none(); })
      .def("_ready", [](const TensorObject& self) { return self.ready; })
      .def("_offset", [](const TensorObject& self) { return self.tensor.offset(); })
      .def("_buffer",
           [](const TensorObject& self) {
             return reinterpret_cast<std::uintptr_t>(self.tensor.buffer().native());
           })
      .def("_view", make_view)
      .def("_array", to_array)
      .def("_write", write_array);
}

}  // namespace kiln::python
