#include "runtime/bindings/python/core/views.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include <nanobind/stl/vector.h>

#include "runtime/bindings/python/core/package.h"

namespace kiln::python {
namespace {

using Numbers = std::vector<std::int64_t>;

Numbers element_strides(const TensorType& type) {
  if (!type.strides.empty()) return type.strides;
  Numbers strides(type.dims.size(), 1);
  for (std::size_t axis = strides.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * std::max<std::int64_t>(type.dims[axis], 1);
  return strides;
}

nb::object make_view(TensorObject& self, TensorType type, std::size_t offset) {
  self.export_count();
  TensorObject view = self;
  view.tensor = Tensor(self.tensor.buffer(), std::move(type), offset);
  return to_python(std::move(view));
}

nb::object permuted_view(TensorObject& self, const std::vector<std::size_t>& axes) {
  const TensorType& whole = self.tensor.type();
  const Numbers strides = element_strides(whole);
  TensorType type{.dtype = whole.dtype, .quantization = whole.quantization};
  for (const std::size_t axis : axes) {
    type.dims.push_back(whole.dims.at(axis));
    type.strides.push_back(strides.at(axis));
  }
  return make_view(self, std::move(type), self.tensor.offset());
}

/// None if an axis of the result would span axes that do not follow each other in memory.
nb::object reshaped_view(TensorObject& self, const Numbers& dims) {
  const TensorType& whole = self.tensor.type();
  TensorType type{whole.dtype, dims, {}, whole.quantization};
  if (!whole.strides.empty() && whole.element_count() > 1) {
    type.strides.resize(dims.size());
    // From the innermost axes out, `left` elements at `stride` apart are still to be given to a new axis.
    std::size_t source = whole.dims.size();
    std::int64_t left = 1;
    std::int64_t stride = 0;
    for (std::size_t axis = dims.size(); axis-- > 0;) {
      while (left % dims[axis] != 0) {
        if (whole.dims[--source] == 1) continue;
        if (left > 1 && whole.strides[source] != stride * left) return nb::none();
        if (left == 1) stride = whole.strides[source];
        left *= whole.dims[source];
      }
      type.strides[axis] = stride;
      stride *= dims[axis];
      left /= dims[axis];
    }
  }
  return make_view(self, std::move(type), self.tensor.offset());
}

std::int64_t place_of(PyObject* index, std::int64_t extent) {
  // Without an exception to raise, a huge number is clamped.
  const std::int64_t place = PyNumber_AsSsize_t(index, nullptr);
  if (place >= -extent && place < extent) return place < 0 ? place + extent : place;
  PyErr_Format(PyExc_IndexError, "index %S is out of range for an extent of %zd", index,
               static_cast<Py_ssize_t>(extent));
  throw nb::python_error();
}

/// A view that runs forwards, and its axes that should have run backwards. It is None unless the subscript
/// has only ints, slices, None and one `...`, and no more of them than fit.
nb::object subscript_view(TensorObject& self, nb::handle key) {
  const TensorType& whole = self.tensor.type();
  PyObject* lone = key.ptr();
  const std::span<PyObject*> entries =
      PyTuple_Check(lone) ? std::span(PySequence_Fast_ITEMS(lone), nb::len(key)) : std::span(&lone, 1);
  const auto taken = std::ranges::count_if(
      entries, [](PyObject* entry) { return PyLong_CheckExact(entry) || PySlice_Check(entry); });
  const auto gaps = std::ranges::count(entries, Py_Ellipsis);
  if (gaps > 1 || taken > std::ssize(whole.dims) ||
      taken + gaps + std::ranges::count(entries, Py_None) != std::ssize(entries))
    return nb::none();

  const Numbers strides = element_strides(whole);
  TensorType type{.dtype = whole.dtype, .quantization = whole.quantization};
  const auto add_axis = [&](std::int64_t extent, std::int64_t stride) {
    type.dims.push_back(extent);
    type.strides.push_back(stride);
  };
  std::size_t axis = 0;
  const auto skip_gap = [&] {
    for (auto left = std::ssize(whole.dims) - taken; left > 0; --left, ++axis)
      add_axis(whole.dims[axis], strides[axis]);
  };
  std::int64_t first = 0;
  nb::list backwards;
  for (PyObject* entry : entries) {
    if (entry == Py_None) {
      add_axis(1, 0);
    } else if (entry == Py_Ellipsis) {
      skip_gap();
    } else if (PySlice_Check(entry)) {
      const auto [start, stop, step, count] = nb::borrow<nb::slice>(entry).compute(whole.dims[axis]);
      const auto length = static_cast<std::int64_t>(count);
      if (length > 1 && step < 0) backwards.append(type.dims.size());
      if (length > 0) first += strides[axis] * std::min<std::int64_t>(start, start + (length - 1) * step);
      add_axis(length, strides[axis++] * (length > 1 ? std::abs(step) : 1));
    } else {
      first += strides[axis] * place_of(entry, whole.dims[axis]);
      ++axis;
    }
  }
  if (gaps == 0) skip_gap();
  const std::size_t offset = type.element_count() == 0 ? 0 : first * size_of(type.dtype);
  return nb::make_tuple(make_view(self, std::move(type), self.tensor.offset() + offset), backwards);
}

}  // namespace

void bind_views(nb::class_<TensorObject>& tensor_class) {
  tensor_class.def("_shape", [](const TensorObject& self) { return self.tensor.type().dims; })
      .def("_strides", [](const TensorObject& self) { return element_strides(self.tensor.type()); })
      .def("_offset", [](const TensorObject& self) { return self.tensor.offset(); })
      .def("_view", [](TensorObject& self, nb::handle type,
                       std::size_t offset) { return make_view(self, type_from_python(type), offset); })
      .def("_permuted", permuted_view)
      .def("_reshaped", reshaped_view)
      .def("_subscript", subscript_view, nb::arg().none());
}

}  // namespace kiln::python
