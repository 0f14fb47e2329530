#include "runtime/opencl/devices.h"

#include <algorithm>

#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "runtime/opencl/backend.h"
#include "runtime/opencl/device_facts.h"
#include "runtime/process/exit_hook.h"

namespace kiln::opencl {
namespace {

struct ListedDevice {
  cl_device_id handle;
  DeviceInfo facts;
};

std::vector<ListedDevice> query_devices() {
  driver_process().check();
  const detail::CompileScope starting;
  // No driver, or a platform with no devices, is reported as an error but only means an empty list.
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  std::vector<ListedDevice> listed;
  for (const cl::Platform& platform : platforms) {
    std::vector<cl::Device> found;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &found);
    for (const cl::Device& device : found)
      listed.push_back({device(), query_facts(device, fmt::format("opencl:{}", listed.size()))});
  }
  return listed;
}

/// Asks once: some drivers start up during the first query, and not safely from two threads. A forked child
/// can thus still learn that `auto` means the CPU back end.
std::span<const ListedDevice> listed_devices() {
  if (!load_library()) return {};
  static const auto* listed = new std::vector(query_devices());
  return *listed;
}

/// A device that can do the work goes first. Then come GPUs, those with their own memory, and the widest.
auto merit(const ListedDevice& device, bool may_compile) {
  const DeviceInfo& facts = device.facts;
  cl_bool shares_memory = CL_TRUE;
  clGetDeviceInfo(device.handle, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof shares_memory, &shares_memory,
                  nullptr);
  return std::tuple(can_serve(facts, may_compile), facts.unusable.empty(), facts.kind == "gpu",
                    facts.kind != "cpu", shares_memory == CL_FALSE, facts.compute_units);
}

}  // namespace

bool matches(const DeviceInfo& device, std::string_view text) {
  if (text.find_first_not_of("0123456789") == std::string_view::npos && text.size() <= 2) {
    return device.id == "opencl:" + std::string(text);
  }
  return fold_name(device.name + "\n" + device.platform).find(fold_name(text)) != std::string::npos;
}

DeviceInfo describe(const cl::Device& device) {
  const std::span<const ListedDevice> listed = listed_devices();
  const auto found = std::ranges::find(listed, device(), &ListedDevice::handle);
  return found != listed.end() ? found->facts : query_facts(device, "opencl");
}

cl::Device choose_device(std::string_view choice, bool may_compile) {
  std::vector<ListedDevice> candidates;
  std::vector<std::string> names;
  for (const ListedDevice& device : listed_devices()) {
    names.push_back(fmt::format("{} ({})", device.facts.id, device.facts.name));
    if (choice.empty() || matches(device.facts, choice)) candidates.push_back(device);
  }
  if (names.empty()) {
    const std::string tried = libraries_passed_over();
    fail(ErrorCode::device_not_found,
         "no OpenCL device was found; install your GPU's OpenCL driver, or PoCL for the CPU, or name a "
         "library in KILN_OPENCL_LIBRARY{}{}",
         tried.empty() ? "" : ". Kiln tried:", tried);
  }
  if (candidates.empty()) {
    fail(ErrorCode::device_not_found, "no device matches \"opencl:{}\"; there is {}", excerpt(choice),
         fmt::join(names, ", "));
  }
  driver_process().check();
  const auto best = std::ranges::max_element(
      candidates, {}, [&](const ListedDevice& device) { return merit(device, may_compile); });
  require_usable(best->facts);
  return cl::Device(best->handle, true);
}

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> found;
  for (const ListedDevice& device : listed_devices()) found.push_back(device.facts);
  return found;
}

}  // namespace kiln::opencl
