#pragma once

#include <kiln/tensor.h>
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
  /// The last launch that wrote it.
  Event ready = {};
  /// Where that launch was, only to compare with.
  cl_command_queue ready_queue = nullptr;
  bool is_writable = true;

  void check_writable() const;
  void set_ready(const Event& launch, cl_command_queue queue) {
    ready = launch;
    ready_queue = queue;
  }
};

nb::object to_python(TensorObject tensor);
/// Null if it is no kiln.Tensor.
TensorObject* as_tensor(nb::handle object);
/// For a tensor on the CPU back end.
HostView view_tensor(const Tensor& tensor, bool is_writable);

void bind_tensor(nb::module_& module);

}  // namespace kiln::python
