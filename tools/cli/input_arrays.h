// A descriptor's inputs, from .npy files to the device.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <kiln/runtime.h>

namespace kiln::tools {

struct InputArray {
  TensorType type;  ///< With numbers for any names.
  std::string bytes;
  std::string source;  ///< For messages.
};

/// Refuses files that do not suit the descriptor, or each other. It needs no device.
std::vector<InputArray> read_input_arrays(const Descriptor& descriptor,
                                          const std::vector<std::string>& paths);

std::vector<Tensor> upload_arrays(Runtime& runtime, std::vector<InputArray> arrays);

}  // namespace kiln::tools
