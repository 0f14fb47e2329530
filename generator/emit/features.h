// The functions through which kernels reach what only some devices have.
#pragma once

#include <string>

#include <kiln/types.h>

#include "generator/emit/kernel.h"

namespace kiln::emit {

/// Each defines a helper, and returns its name. The first two exist only under the macro of
/// `Kernel::use_sub_groups`.
std::string swap_function(Helpers& helpers, const std::string& type);
std::string broadcast_function(Kernel& kernel);
/// For words of u8 or i8.
std::string dot_function(Helpers& helpers, DType left, DType right);

/// NVIDIA's copy of a word into local memory, and its wait for all batches of those but the latest `pending`.
std::string copy_async_function(Helpers& helpers, std::int64_t bytes);
std::string wait_for_copies_function(Helpers& helpers, std::int64_t pending);
/// Its read of four fragments from local memory, and its product of fragments of these narrow types.
std::string read_fragments_function(Helpers& helpers, bool turns);
std::string multiply_fragments_function(Helpers& helpers, DType rows, DType columns);

}  // namespace kiln::emit
