// The only user of NumPy's C API. NumPy has no bf16, which goes as uint16.
#pragma once

#include <nanobind/nanobind.h>

#include "runtime/bindings/python/core/host_view.h"

namespace kiln::python {

namespace nb = nanobind;

void import_numpy();

/// Nothing if it is no array, has a mask or needs a copy.
std::optional<HostView> view_numpy(nb::handle object);
/// An array on memory that `owner` keeps alive. Its strides may be negative.
nb::object numpy_on(const HostView& view, nb::object owner);
/// A new dense array.
nb::object numpy_like(const TensorType& type);
void* numpy_data(nb::handle array);

}  // namespace kiln::python
