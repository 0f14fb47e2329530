// What the device can do at best, measured with plain OpenCL.
#pragma once

#include <kiln/runtime.h>

namespace kiln::tools {

/// Bytes read plus bytes written a microsecond, by the fastest of several plain 256 MiB copies.
double copy_rate(Runtime& runtime);

/// The time a call of a kernel that does nothing, with no event.
double empty_launch_microseconds(Runtime& runtime);

}  // namespace kiln::tools
