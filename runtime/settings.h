#pragma once

#include <kiln/runtime.h>

namespace kiln::detail {

/// Fills what the caller left open from the environment and the defaults.
RuntimeOptions resolved(RuntimeOptions options);

}  // namespace kiln::detail
