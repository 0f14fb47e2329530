#pragma once

#include <kiln/runtime.h>
#include <nanobind/nanobind.h>

namespace kiln::python {

/// From the keywords of kiln.Runtime, less the callbacks. What is absent or None keeps its default.
RuntimeOptions read_options(const nanobind::dict& given);

}  // namespace kiln::python
