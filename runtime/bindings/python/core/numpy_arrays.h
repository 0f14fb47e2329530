// The only user of NumPy's C API.
#pragma once

#include <nanobind/nanobind.h>

#include "runtime/bindings/python/core/host_view.h"

namespace kiln::python {

namespace nb = nanobind;

void import_numpy();

/// NumPy has bf16 only through the package ml_dtypes. This is true once something has imported that.
bool numpy_has_bf16();
/// How a new array holds bf16. `as_itself` needs numpy_has_bf16.
enum class Bf16 { as_uint16, as_itself };

/// Nothing if it is no array, has a mask or needs a copy.
std::optional<HostView> view_numpy(nb::handle object);
/// A NumPy scalar as an array of rank 0, and anything else as it is.
nb::object scalar_as_array(nb::handle object);
/// An array on memory that `owner` keeps alive. Its strides may be negative.
nb::object numpy_on(const HostView& view, nb::object owner, Bf16 bf16 = Bf16::as_uint16);
/// A new dense array.
nb::object numpy_like(const TensorType& type, Bf16 bf16 = Bf16::as_uint16);
void* numpy_data(nb::handle array);

}  // namespace kiln::python
