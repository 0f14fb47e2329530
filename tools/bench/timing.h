#pragma once

#include <functional>
#include <vector>

#include <kiln/runtime.h>

#include "runtime/tuning/batch_timer.h"

namespace kiln::tools {

using tuning::median;
using tuning::microseconds_of;

/// The median for each call. They take turns batch by batch, so that a busy host slows them alike.
std::vector<double> microseconds_a_call(const Runtime& runtime,
                                        const std::vector<std::function<void()>>& calls);

}  // namespace kiln::tools
