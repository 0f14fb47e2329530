#include "runtime/opencl/devices.h"

#include <algorithm>

#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "runtime/opencl/backend.h"

namespace kiln::opencl {
namespace {

struct ListedDevice {
  cl_device_id handle;
  DeviceInfo facts;
};

DeviceInfo query_facts(const cl::Device& device, std::string id) {
  return {std::move(id),
          info<CL_DEVICE_NAME>(device),
          std::string(kind_of(device)),
          info<CL_DEVICE_VENDOR>(device),
          info<CL_PLATFORM_NAME>(cl::Platform(info<CL_DEVICE_PLATFORM>(device))),
          info<CL_DEVICE_VERSION>(device),
          info<CL_DRIVER_VERSION>(device),
          info<CL_DEVICE_MAX_COMPUTE_UNITS>(device),
          info<CL_DEVICE_GLOBAL_MEM_SIZE>(device)};
}

std::vector<ListedDevice> query_devices() {
  driver_process().check();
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

/// GPUs first, then those with their own memory, then the widest.
auto merit(const ListedDevice& device) {
  return std::tuple(device.facts.kind == "gpu", device.facts.kind != "cpu",
                    info<CL_DEVICE_HOST_UNIFIED_MEMORY>(cl::Device(device.handle, true)) == CL_FALSE,
                    device.facts.compute_units);
}

}  // namespace

std::string_view kind_of(const cl::Device& device) {
  const cl_device_type type = info<CL_DEVICE_TYPE>(device);
  if ((type & CL_DEVICE_TYPE_GPU) != 0) return "gpu";
  return (type & CL_DEVICE_TYPE_CPU) != 0 ? "cpu" : "accelerator";
}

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

cl::Device choose_device(std::string_view choice) {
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
  return cl::Device(std::ranges::max_element(candidates, {}, merit)->handle, true);
}

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> found;
  for (const ListedDevice& device : listed_devices()) found.push_back(device.facts);
  return found;
}

}  // namespace kiln::opencl
