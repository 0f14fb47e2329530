#pragma once

#include <memory>

#include "runtime/cpu/executable.h"

namespace kiln::cpu {

/// For a descriptor with names, which is fused only once. Jobs see only numbers, so it makes them anew for
/// each set of values, and keeps the latest.
std::unique_ptr<detail::Executable> make_named_executable(std::shared_ptr<Session> session,
                                                          const Descriptor& descriptor, bool always_streams);

}  // namespace kiln::cpu
