// How a run's arrays reach the device and come back, without a copy where the two share memory.
#pragma once

#include <optional>

#include <kiln/model.h>

#include "runtime/core/runtime_state.h"

namespace kiln::model {

/// Null unless the host and the device can both use a tensor of this size where it lies.
detail::SharedMemory* memory_to_share(Runtime& runtime, const TensorType& type);

/// A tensor on the array's own memory, if the device can read it there.
std::optional<Tensor> in_place(Runtime& runtime, const Array& array);
/// That, or else a copy.
Tensor uploaded(Runtime& runtime, const Array& array);

/// For a result that is to be `downloaded`.
Tensor output_for_host(Runtime& runtime, const TensorType& type);
/// The array may be the tensor's own memory.
Array downloaded(Runtime& runtime, const Tensor& tensor);

}  // namespace kiln::model
