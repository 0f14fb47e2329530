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
  std::int64_t cache_bytes = 0;  ///< The last level's.
};

/// Stand-ins for dumping source without a driver. The first is the default.
const std::vector<Target>& named_targets();
/// Refuses an unknown name.
const Target& find_target(std::string_view name);

}  // namespace kiln
