#pragma once

#include <fmt/format.h>
#include <kiln/error.h>

#include "generator/schedule/launch.h"

namespace kiln::detail {

[[noreturn]] inline void throw_fault(const FaultRecord& fault) {
  const auto index = static_cast<std::int64_t>(fault.index);
  const std::string shown = fault.is_signed != 0 ? fmt::to_string(index) : fmt::to_string(fault.index);
  throw IndexError(fmt::format("index {} is out of range for an axis of extent {}", shown, fault.bound),
                   index, static_cast<std::int64_t>(fault.bound));
}

}  // namespace kiln::detail
