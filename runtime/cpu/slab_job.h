// A region with bounds is cut into an inside and margins. Run one after the other, thin margins would bring
// every line of a large output back from memory, so they run together, a slab of the outermost loop at a
// time.
#pragma once

#include <functional>

#include "runtime/cpu/job.h"

namespace kiln::cpu {

using JobMaker = std::function<Jobs(const std::vector<ir::Region>&, const Machine&)>;

/// Null unless the region copies short rows between margins, in slabs that fit the cache.
std::unique_ptr<Job> slab_job(const ir::Region& region, const Machine& machine, const JobMaker& make_jobs);

}  // namespace kiln::cpu
