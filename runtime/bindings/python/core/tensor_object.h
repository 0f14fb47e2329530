#pragma once

#include <memory>
#include <vector>

#include <kiln/runtime.h>
#include <nanobind/nanobind.h>

#include "runtime/bindings/python/core/host_view.h"

namespace kiln::python {

namespace nb = nanobind;

/// The base of kiln.Tensor. The GIL guards its members.
struct TensorObject {
  Tensor tensor;
  nb::object runtime;
  /// What lends the memory, if Kiln did not allocate it.
  nb::object owner = {};
  bool is_writable = true;
  /// Python's function to call when Kiln writes the lender's memory, if the lender wants to know.
  nb::object on_write = {};
  /// How many arrays of other libraries share the buffer. A tensor and its views have one count; null means
  /// 0.
  std::shared_ptr<std::size_t> exports = {};

  /// It makes the count if there is none, so that copies of the object share it from then on.
  std::size_t& export_count();
  void check_writable() const;
  void tell_lender() const;
  /// If so, another library can read it without asking Kiln.
  bool is_shared() const { return owner || (exports && *exports > 0); }
};

/// Throws at once if a launch has put what depends on a bad index where another library can read it.
void check_shared_outputs(Runtime& runtime, const std::vector<Tensor>& outputs);

nb::object to_python(TensorObject tensor);
/// Null if it is no kiln.Tensor.
TensorObject* as_tensor(nb::handle object);
/// For a tensor on the CPU back end.
HostView view_tensor(const Tensor& tensor, bool is_writable);

void bind_tensor(nb::module_& module);

}  // namespace kiln::python
