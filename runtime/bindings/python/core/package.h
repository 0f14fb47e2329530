// What the module takes from the Python package around it, and how types and errors cross over.
#pragma once

#include <kiln/types.h>
#include <nanobind/nanobind.h>

namespace kiln::python {

namespace nb = nanobind;

/// Filled in by `connect`, and never released.
struct Package {
  nb::handle tensor_class;
  nb::handle make_type;
  nb::handle make_error;
  nb::handle elementwise_ops;  ///< A set of names.
};
inline Package package;

/// As NumPy spells it. To NumPy, Kiln's `i8` and `f16` would mean other types.
const char* numpy_name(DType dtype);

DimList dims_from_python(nb::handle shape);
/// Between kiln.TensorType and its namesake.
TensorType type_from_python(nb::handle type);
nb::object type_to_python(const TensorType& type);

void bind_package(nb::module_& module);

}  // namespace kiln::python
