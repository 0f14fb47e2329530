#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "tools/cli/commands.h"
#include "tools/common/device_json.h"
#include "tools/common/messages.h"

namespace kiln {

int tools::list_devices(const CommonArguments& common) {
  const std::vector<DeviceInfo> found = devices();
  if (common.json) {
    print_json(found);
    return 0;
  }
  for (const DeviceInfo& device : found) {
    fmt::print("{}  {}\n  {}, {} compute units, {} MiB; {}, driver {}\n", device.id, device.name, device.kind,
               device.compute_units, device.memory_bytes >> 20U, device.platform, device.driver);
    if (!device.unusable.empty()) fmt::print("  Kiln cannot use it: {}\n", device.unusable);
    if (device.unusable.empty() && !device.has_compiler)
      fmt::print(
          "  it has no compiler, so it runs only stored kernels, and auto takes it only under "
          "KILN_NO_COMPILE\n");
  }
  return 0;
}

}  // namespace kiln
