// Kiln's one way to read a variable.
#pragma once

#include <sys/auxv.h>

#include <cstdlib>
#include <string>

namespace kiln::detail {

/// Whether the program has rights that whoever started it lacks, as after set-user-ID or with capabilities.
inline bool is_privileged() {
  return getauxval(AT_SECURE) != 0;
}

/// Empty if it is not set, and always in a privileged program. Variables choose the caches, remotes, keys and
/// libraries that code comes from, and the files that are written.
inline std::string environment(const char* name) {
  const char* value = is_privileged() ? nullptr : std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace kiln::detail
