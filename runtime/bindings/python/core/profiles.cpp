#include <kiln/profile.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "runtime/bindings/python/core/bindings.h"

namespace kiln::python {
namespace {

/// A model's names need not be UTF-8.
nanobind::object lenient_text(const std::string& text) {
  PyObject* const object = PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace");
  if (object == nullptr) throw nanobind::python_error();
  return nanobind::steal(object);
}

nanobind::list launch_rows(const Profile& profile) {
  nanobind::list rows;
  for (const LaunchProfile& launch : profile.launches) {
    nanobind::list nodes;
    for (const std::string& node : launch.nodes) nodes.append(lenient_text(node));
    rows.append(nanobind::make_tuple(launch.kernel, nodes, launch.positions, launch.start_us, launch.us,
                                     launch.bytes, launch.operations));
  }
  return rows;
}

}  // namespace

void bind_profiles(nanobind::module_& module) {
  nanobind::class_<Profile>(module, "Profile")
      .def("device", [](const Profile& self) { return lenient_text(self.device); })
      .def("us", [](const Profile& self) { return self.us; })
      .def("launches", launch_rows)
      .def("table", [](const Profile& self) { return lenient_text(self.table()); })
      .def("trace", &Profile::trace);
}

}  // namespace kiln::python
