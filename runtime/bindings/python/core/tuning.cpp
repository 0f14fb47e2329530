#include <array>

#include <kiln/tuning.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "runtime/bindings/python/core/bindings.h"
#include "runtime/bindings/python/core/gil.h"
#include "runtime/bindings/python/core/runtime_object.h"

namespace kiln::python {
namespace {

/// Only the main thread hears signals, and only it can take the GIL without meeting the interpreter's exit.
nb::list tune_ops(RuntimeObject& self, const std::vector<Descriptor>& ops, double budget, const Sizes& sizes,
                  bool again, bool is_main_thread) {
  const auto has_signal = [&] {
    if (!is_main_thread) return false;
    const nb::gil_scoped_acquire held;
    return PyErr_CheckSignals() != 0;
  };
  std::vector<TuneResult> results;
  try {
    results = without_gil([&] {
      return tune(self.runtime(), ops, {std::chrono::duration<double>(budget), sizes, again, has_signal});
    });
  } catch (const Error&) {
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    throw;
  }
  constexpr std::array statuses{"tuned", "default", "kept", "skipped", "failed"};
  nb::list rows;
  for (const TuneResult& result : results) {
    rows.append(nb::make_tuple(statuses.at(static_cast<std::size_t>(result.status)), result.default_us,
                               result.us, result.gain(), result.schedule, result.is_finished,
                               result.candidates, result.rejected, result.error));
  }
  return rows;
}

}  // namespace

void bind_tuning(nb::module_& module) {
  module.def("tune", tune_ops);
}

}  // namespace kiln::python
