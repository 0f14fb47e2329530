#pragma once

#include <memory>

#include "runtime/backend.h"

namespace kiln::cpu {

DeviceInfo describe(int threads);
/// Takes resolved options.
std::unique_ptr<detail::Backend> open_backend(const RuntimeOptions& options);

/// Aligned to a cache line, for `std::free`. It throws if there is not enough.
void* allocate_memory(std::size_t bytes);

}  // namespace kiln::cpu
