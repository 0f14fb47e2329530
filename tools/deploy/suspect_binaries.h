#pragma once

#include "runtime/caching/cache_layers.h"

namespace kiln::tools {

/// A process that is killed during a load leaves the same mark as one that the binary crashed. This loads the
/// marked binaries of these plans in a child process, and removes the marks of those that do no harm. It
/// throws for one that does. The caller must not have opened OpenCL.
void retry_marked_binaries(const RuntimeOptions& options, const detail::CacheLayers& layers,
                           cache::Reader& source, std::vector<cache::PlanEntry> plans);

}  // namespace kiln::tools
