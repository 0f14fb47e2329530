#pragma once

#include <memory>

#include "runtime/cpu/executable.h"

namespace kiln::cpu {

/// For one set of values of a descriptor's names. The descriptor is fused only once, with the names.
std::unique_ptr<detail::Executable> make_bound_executable(std::shared_ptr<Session> session,
                                                          const Descriptor& descriptor,
                                                          detail::SizeList sizes, bool always_streams);

/// For any values. It binds each new set, and keeps the latest.
std::unique_ptr<detail::Executable> make_named_executable(std::shared_ptr<Session> session,
                                                          const Descriptor& descriptor, bool always_streams);

}  // namespace kiln::cpu
