#pragma once

#include <memory>

#include "runtime/core/backend.h"

namespace kiln::detail {

/// Takes resolved options. Throws if the device that they name is not there.
std::unique_ptr<Backend> open_chosen_backend(const RuntimeOptions& options);

}  // namespace kiln::detail
