// Tuning by region, so that equal layers share it. A region's key is a digest of its default code and grid.
// When Kiln's code for a region changes, a tuned op gets the new keys as it is rebuilt.
#pragma once

#include <map>
#include <set>

#include "generator/generate.h"
#include "runtime/caching/disk_cache.h"

namespace kiln::detail {

/// For TuningRecord::regions. `tuned` is the op under `hints`.
std::map<std::string, Schedule> hints_by_region(const Generated& by_default, const Generated& tuned,
                                                const std::vector<Schedule>& hints);

/// What the tuned ops of the cache and the bundles say about their regions, for one device.
class RegionTunings {
 public:
  RegionTunings(DiskCache& disk, const std::string& fingerprint);

  /// A hint for each part of an op. Empty if no region of it has one.
  std::vector<Schedule> hints_for(const Generated& by_default) const;
  /// The parts whose regions have been searched to the end at these dims.
  std::set<std::size_t> finished_parts(const Generated& by_default, const std::string& dims) const;

 private:
  struct Region {
    Schedule hint = {};
    double gain = 0;  ///< Of the op that the hint comes from.
    std::set<std::string> finished_dims = {};
  };

  std::map<std::string, Region> regions_;
};

}  // namespace kiln::detail
