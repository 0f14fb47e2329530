#pragma once

#include <unistd.h>

#include <cerrno>
#include <string_view>

namespace kiln::tools {

/// Goes on after short and interrupted writes. Returns 0, or the reason why it stopped.
inline int write_all(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(file, bytes.data(), bytes.size());
    if (count >= 0) bytes.remove_prefix(count);
    if (count < 0 && errno != EINTR) return errno;
  }
  return 0;
}

}  // namespace kiln::tools
