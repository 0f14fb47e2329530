#pragma once

#include <string>

#include "tools/common/file_descriptor.h"

namespace kiln::tools {

struct Listener {
  FileDescriptor socket;
  std::string address;  ///< In numbers, with the port that it got.
};

/// Takes `HOST:PORT` or `[IPV6]:PORT`. `lacks` is what the server would need for any host but a loopback one,
/// which are refused unless it is empty.
Listener listen_at(const std::string& address, std::string_view lacks);

}  // namespace kiln::tools
