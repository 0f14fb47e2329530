// What a call of a jitted function must share with an earlier one to use its trace.
#include "runtime/bindings/python/core/bindings.h"
#include "runtime/bindings/python/core/dlpack.h"
#include "runtime/bindings/python/core/keys.h"
#include "runtime/bindings/python/core/numpy_arrays.h"
#include "runtime/bindings/python/core/package.h"
#include "runtime/bindings/python/core/tensor_object.h"

namespace kiln::python {
namespace {

std::optional<HostView> view_host(nb::handle value) {
  if (std::optional<HostView> view = view_numpy(value)) return view;
  const Exchange* exchange = PyLong_CheckExact(value.ptr()) ? nullptr : exchange_of(value);
  return exchange != nullptr ? view_exchanged(*exchange, value, false) : std::nullopt;
}

class Signature {
 public:
  /// Tuples, lists and dicts are opened, in the order of kiln/_trees.py.
  void add(nb::handle value, int depth = 0) {
    constexpr int deepest = 64;
    PyObject* object = value.ptr();
    if (depth > deepest) throw nb::value_error("the arguments nest too deeply, or hold themselves");
    if (const TensorObject* tensor = as_tensor(value))
      return add_array(value, tensor->tensor.type(), tensor->runtime);
    if (PyTuple_Check(object) || PyList_CheckExact(object)) {
      add_tagged('l', PySequence_Fast_GET_SIZE(object));
      if (!PyTuple_CheckExact(object)) add_other(value.type());
      for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); ++i)
        add(PySequence_Fast_GET_ITEM(object, i), depth + 1);
    } else if (PyDict_CheckExact(object)) {
      add_tagged('d', PyDict_GET_SIZE(object));
      for (const auto [name, member] : nb::borrow<nb::dict>(value)) {
        add_other(name);
        add(member, depth + 1);
      }
    } else if (PyFloat_CheckExact(object)) {
      // By its bits, so that NaN equals itself and -0 does not equal 0.
      add_tagged('f', PyFloat_AS_DOUBLE(object));
    } else {
      const nb::object array = scalar_as_array(value);
      if (const std::optional<HostView> view = view_host(array); view && view->type.dtype != DType::f64)
        return add_array(array, view->type, {});
      is_plain_ = is_plain_ && (PyLong_CheckExact(object) || PyBool_Check(object) ||
                                PyUnicode_CheckExact(object) || value.is_none());
      // 1 and True are equal, and mean different things.
      add_tagged('o', Py_TYPE(object));
      add_other(value);
    }
  }

  nb::tuple finish() {
    others_.append(nb::bytes(text_.data(), text_.size()));
    return nb::make_tuple(nb::tuple(others_), nb::tuple(arrays_), is_plain_);
  }

 private:
  template <typename Value>
  void add_tagged(char tag, Value value) {
    append_bytes(text_ += tag, &value);  // NOLINT(bugprone-multi-level-implicit-pointer-conversion)
  }
  void add_other(nb::handle value) { others_.append(value); }
  /// The trace holds the runtime, so no other takes its address.
  void add_array(nb::handle array, const TensorType& type, nb::handle runtime) {
    add_tagged('a', runtime.ptr());
    append_type(text_, type);
    arrays_.append(array);
  }

  std::string text_;
  nb::list others_;
  nb::list arrays_;
  bool is_plain_ = true;
};

}  // namespace

void bind_signature(nb::module_& module) {
  module.def("host_type", [](nb::handle array) { return type_to_python(view_host(array).value().type); });
  module.def("signature", [](const nb::tuple& positional, const nb::dict& named) {
    Signature signature;
    signature.add(positional);
    signature.add(named);
    return signature.finish();
  });
}

}  // namespace kiln::python
