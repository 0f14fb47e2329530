#include "runtime/core/device_choice.h"

#include <algorithm>

#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "runtime/cpu/backend.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/opencl/backend.h"

namespace kiln {

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> found = opencl::list_devices();
  found.push_back(cpu::describe(cpu::available_cores()));
  return found;
}

std::unique_ptr<detail::Backend> detail::open_chosen_backend(const RuntimeOptions& options) {
  const std::string_view choice = options.device;
  const std::size_t colon = choice.find(':');
  if (fold_name(choice.substr(0, colon)) == "opencl") {
    return opencl::open_backend(colon == std::string_view::npos ? "" : choice.substr(colon + 1), options);
  }
  if (fold_name(choice) == "cpu") return cpu::open_backend(options);
  if (fold_name(choice) != "auto") {
    refuse("unknown device \"{}\"; expected auto, cpu, opencl, or opencl: with an index or part of a name",
           excerpt(choice));
  }
  const bool has_gpu = std::ranges::any_of(opencl::list_devices(), [&](const DeviceInfo& device) {
    return device.kind == "gpu" && opencl::can_serve(device, *options.may_compile);
  });
  return has_gpu ? opencl::open_backend("", options) : cpu::open_backend(options);
}

}  // namespace kiln
