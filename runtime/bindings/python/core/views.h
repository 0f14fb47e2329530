#pragma once

#include "runtime/bindings/python/core/tensor_object.h"

namespace kiln::python {

/// Adds the methods that give a tensor's layout, and views of its memory.
void bind_views(nb::class_<TensorObject>& tensor_class);

}  // namespace kiln::python
