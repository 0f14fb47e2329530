#pragma once

#include <cstdlib>
#include <string>

namespace kiln::test {

/// A number from the environment.
inline int setting(const char* name, int fallback) {
  const char* value = std::getenv(name);
  return value == nullptr ? fallback : std::stoi(value);
}

}  // namespace kiln::test
