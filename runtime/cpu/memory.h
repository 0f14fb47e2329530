#pragma once

#include <cstddef>
#include <cstdint>

namespace kiln::cpu {

/// All that the machine has.
std::uint64_t memory_bytes();
/// For `std::free`, and aligned to a cache line if over 1 KiB. It throws if there is not enough even
/// without the idle workspaces.
void* allocate_memory(std::size_t bytes);

}  // namespace kiln::cpu
