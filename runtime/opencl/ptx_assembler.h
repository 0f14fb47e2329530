// NVIDIA's binaries are PTX, which its driver assembles at every load, in about 20 ms an op. It also takes
// machine code, and loads that a hundred times as fast. So Kiln stores that where it works, and else the PTX.
#pragma once

#include <string>
#include <string_view>

namespace kiln::opencl {

/// The result is empty if `binary` is not PTX, or if the driver's assembler is missing or fails. Calls on
/// several threads run side by side.
std::string machine_code_of(std::string_view binary);

}  // namespace kiln::opencl
