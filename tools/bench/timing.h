#pragma once

#include <functional>
#include <vector>

#include <kiln/runtime.h>

namespace kiln::tools {

double microseconds_of(const std::function<void()>& action);

/// The median time a call, over batches that are queued back to back and awaited once. That is the device's
/// time when the device is the slower side, gaps between kernels included, and the host's otherwise.
/// The calls take turns batch by batch, so that a busy host slows them alike.
std::vector<double> microseconds_a_call(const Runtime& runtime,
                                        const std::vector<std::function<void()>>& calls);

}  // namespace kiln::tools
