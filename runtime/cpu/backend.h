#pragma once

#include <memory>

#include "runtime/core/backend.h"

namespace kiln::cpu {

DeviceInfo describe(int threads);
/// Takes resolved options.
std::unique_ptr<detail::Backend> open_backend(const RuntimeOptions& options);

}  // namespace kiln::cpu
