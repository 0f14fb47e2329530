#pragma once

#include <functional>

#include <kiln/runtime.h>

namespace kiln::tools {

double microseconds_of(const std::function<void()>& action);

/// The median time a call, over batches that are queued back to back and awaited once. That is the device's
/// time when the device is the slower side, gaps between kernels included, and the host's otherwise.
double microseconds_a_call(const Runtime& runtime, const std::function<void()>& enqueue);

}  // namespace kiln::tools
