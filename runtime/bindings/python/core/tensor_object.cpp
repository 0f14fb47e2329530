#include "runtime/bindings/python/core/tensor_object.h"

#include "runtime/bindings/python/core/gil.h"
#include "runtime/bindings/python/core/numpy_arrays.h"
#include "runtime/bindings/python/core/package.h"
#include "runtime/bindings/python/core/runtime_object.h"
#include "runtime/bindings/python/core/views.h"

namespace kiln::python {
namespace {

RuntimeObject& runtime_of(const TensorObject& self) {
  return *nb::inst_ptr<RuntimeObject>(self.runtime);
}

/// The base of an array on the tensor's memory. It counts as an export for as long as it lives.
nb::capsule export_handle(TensorObject& self) {
  std::size_t& exports = self.export_count();
  const nb::object tensor = nb::find(self);
  nb::capsule handle(tensor.ptr(), [](void* object) noexcept {
    const nb::object exported = nb::steal(static_cast<PyObject*>(object));
    --*nb::inst_ptr<TensorObject>(exported)->exports;
  });
  tensor.inc_ref();
  ++exports;
  return handle;
}

/// The tensor's own memory on the CPU back end, and else a copy.
nb::object to_array(TensorObject& self) {
  Runtime& runtime = runtime_of(self).runtime();
  if (runtime_of(self).is_cpu()) {
    runtime.check(self.tensor);
    return numpy_on(view_tensor(self.tensor, self.is_writable), export_handle(self));
  }
  nb::object array = numpy_like(self.tensor.type());
  const HostView host = view_numpy(array).value();
  const WithoutGil released;
  runtime.read(self.tensor, host.data, host.type.span_bytes());
  return array;
}

void write_array(const TensorObject& self, nb::handle dense_array) {
  self.check_writable();
  const HostView host = view_numpy(dense_array).value();
  Runtime& runtime = runtime_of(self).runtime();
  without_gil([&] { runtime.write(self.tensor, host.data, host.type.span_bytes()); });
  self.tell_lender();
}

/// Returns the event after which PyOpenCL may read and write the tensor.
Event export_tensor(TensorObject& self) {
  Runtime& runtime = runtime_of(self).runtime();
  Event uses;
  {
    const WithoutGil released(WithoutGil::wait);
    runtime.check(self.tensor);
    uses = runtime.pending_uses(self.tensor);
  }
  // PyOpenCL does not tell when its array goes.
  ++self.export_count();
  return uses;
}

/// A runtime's `on_log` may refer to a tensor, which makes a cycle.
int traverse_tensor(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (!nb::inst_ready(self)) return 0;
  const auto& tensor = *nb::inst_ptr<TensorObject>(self);
  Py_VISIT(tensor.runtime.ptr());
  Py_VISIT(tensor.owner.ptr());
  Py_VISIT(tensor.on_write.ptr());
  return 0;
}

}  // namespace

std::size_t& TensorObject::export_count() {
  if (!exports) exports = std::make_shared<std::size_t>(0);
  return *exports;
}

void TensorObject::check_writable() const {
  if (!is_writable)
    throw Error(ErrorCode::invalid_argument,
                "the tensor is read-only, as it wraps a read-only array or is a reversed copy");
}

void TensorObject::tell_lender() const {
  if (on_write) call_python(on_write, {});
}

void check_shared_outputs(Runtime& runtime, const std::vector<Tensor>& outputs) {
  try {
    const WithoutGil released(WithoutGil::wait);
    for (const Tensor& output : outputs) runtime.check(output);
  } catch (const IndexError&) {
    // Kiln would not see the other library mend the values, so the error must not stay with them.
    for (const Tensor& output : outputs) runtime.mark_written(output);
    throw;
  }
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
  nb::class_<TensorObject> tensor_class(module, "Tensor", nb::type_slots(slots));
  bind_views(tensor_class);
  tensor_class.def("_type", [](const TensorObject& self) { return type_to_python(self.tensor.type()); })
      .def("_dtype", [](const TensorObject& self) { return numpy_name(self.tensor.type().dtype); })
      .def_prop_ro(
          "runtime", [](const TensorObject& self) { return self.runtime; },
          "Where it lies, and where ops on it run.")
      .def("_owner", [](const TensorObject& self) { return self.owner ? self.owner : nb::none(); })
      .def("_ready",
           [](const TensorObject& self) { return runtime_of(self).runtime().pending_writes(self.tensor); })
      .def("_mark_written",
           [](const TensorObject& self, const Event& write) {
             runtime_of(self).runtime().mark_written(self.tensor, write);
           })
      .def("_call_on_write",
           [](TensorObject& self, nb::object function) { self.on_write = std::move(function); })
      .def("_freeze", [](TensorObject& self) { self.is_writable = false; })
      .def("_export", export_tensor)
      .def("_buffer",
           [](const TensorObject& self) {
             return reinterpret_cast<std::uintptr_t>(self.tensor.buffer().native());
           })
      .def("_array", to_array)
      .def("_write", write_array);
}

}  // namespace kiln::python
