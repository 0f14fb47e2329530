#pragma once

#include <kiln/runtime.h>

namespace kiln::detail {

/// Fills what the caller left open from the environment and the defaults.
RuntimeOptions resolved(RuntimeOptions options);

/// Where the cache is without `$KILN_CACHE`. Empty if there is no such place.
std::filesystem::path home_cache_path();

}  // namespace kiln::detail
