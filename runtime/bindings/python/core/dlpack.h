#pragma once

#include <memory>
#include <variant>

#include <kiln/tensor.h>
#include <nanobind/nanobind.h>

#include "runtime/bindings/python/core/host_view.h"

namespace kiln::python {

namespace nb = nanobind;

/// The C functions that a tensor class may offer since DLPack 1.3. Through them PyTorch's tensors cross in a
/// fraction of the time of `__dlpack__` and `from_dlpack`.
struct Exchange;

/// Null if the object's class has none.
const Exchange* exchange_of(nb::handle object);
/// Nothing if the tensor is not simply in host memory. The view lasts as long as the object is left alone.
std::optional<HostView> view_exchanged(const Exchange& exchange, nb::handle object, bool is_written);
using MemoryOwner = std::variant<Buffer, std::unique_ptr<std::byte[]>>;
/// Makes a tensor of the exchange's class, which takes over the memory.
nb::object hand_over(const Exchange& exchange, void* data, const TensorType& type, MemoryOwner owner);

void bind_dlpack(nb::module_& module);

}  // namespace kiln::python
