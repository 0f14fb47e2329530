#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

/// What the generator knows of a device.
struct Target {
  std::string name;
  bool is_cpu = false;  ///< Wants long serial loops and no barriers.
  std::int64_t compute_units = 1;
  std::int64_t max_group = 1;
  std::int64_t local_bytes = 0;
  std::int64_t argument_bytes = 0;
  bool streams = false;  ///< Its compiler takes inline PTX, and so stores that bypass the cache.
};

/// Stand-ins for dumping source without a driver. The first is the default.
const std::vector<Target>& named_targets();
/// Refuses an unknown name.
const Target& find_target(std::string_view name);

}  // namespace kiln
