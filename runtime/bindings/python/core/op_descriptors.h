#pragma once

#include <optional>

#include <kiln/descriptor.h>
#include <kiln/list.h>
#include <kiln/tensor.h>
#include <nanobind/nanobind.h>

namespace kiln::python {

/// Takes a dict of plain data, with a descriptor's keys.
Op op_from_python(const nanobind::dict& op);

/// The descriptor of an op on these tensors, from memory if it has been asked for lately. `op` is such a
/// dict. It gives nothing for a dict with anything unusual in it. `outputs` may be empty. The inputs at
/// `float_casts` are cast to f32 first. With `makes_host_arrays`, an elementwise result keeps its inputs'
/// order of axes in memory, which spares a transpose.
std::optional<Descriptor> descriptor_for(nanobind::handle op, List<Tensor> inputs, List<Tensor> outputs,
                                         List<std::size_t> float_casts, bool makes_host_arrays);

}  // namespace kiln::python
