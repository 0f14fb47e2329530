#include "runtime/opencl/device_target.h"

#include <algorithm>
#include <array>

#include "generator/base/arithmetic.h"
#include "generator/schedule/geometry.h"
#include "runtime/opencl/backend.h"
#include "runtime/opencl/device_facts.h"
#include "runtime/opencl/devices.h"

namespace kiln::opencl {
namespace {

/// A property that OpenCL 1.2 does not have, or 0.
template <typename Number>
Number later_property(const cl::Device& device, cl_device_info query) {
  Number value{};
  return clGetDeviceInfo(device(), query, sizeof value, &value, nullptr) == CL_SUCCESS ? value : Number{};
}

/// Only the drivers of OpenCL 2.0 and later have Khronos's built-in functions for these.
void add_later_features(Target& target, const cl::Device& device, const std::string& extensions) {
  constexpr cl_device_info most_sub_groups = 0x105C;
  if (extensions.find("cl_khr_integer_dot_product") != std::string::npos)
    target.features.insert(Feature::dot_products);
  const auto count = later_property<cl_uint>(device, most_sub_groups);
  if (extensions.find("cl_khr_subgroup_shuffle") == std::string::npos || count == 0) return;
  // The largest group holds that many only of the smallest sub-groups.
  const auto smallest = static_cast<std::int64_t>(info<CL_DEVICE_MAX_WORK_GROUP_SIZE>(device) / count);
  if (smallest < 4 || smallest != floor_pow2(smallest)) return;
  target.features.insert(Feature::sub_groups);
  target.sub_group = std::min(smallest, warp);
}

void set_features(Target& target, const cl::Device& device, const std::string& extensions) {
  constexpr cl_uint volta = 7;
  constexpr cl_uint ampere = 8;
  // An image must be able to show a whole buffer of weights, in pixels of 4 bytes.
  constexpr std::size_t enough_pixels = 1 << 25;
  // Arm's and Qualcomm's own extensions and Intel's matrix units are left out, since no driver that Kiln is
  // tested on runs them.
  const auto lists = [&](const char* extension) { return extensions.find(extension) != std::string::npos; };
  target.features = {Feature::direct_loads};
  target.sub_group = warp;
  if (lists("cl_khr_fp16")) {
    const auto halves = later_property<cl_device_fp_config>(device, CL_DEVICE_HALF_FP_CONFIG);
    if ((halves & CL_FP_ROUND_TO_NEAREST) != 0 && (halves & CL_FP_INF_NAN) != 0)
      target.features.insert(Feature::half);
    target.flushes_halves = (halves & CL_FP_DENORM) == 0;
  }
  if (info<CL_DEVICE_IMAGE_SUPPORT>(device) != CL_FALSE && most_pixels(device) >= enough_pixels)
    target.features.insert(Feature::images);
  if (newest_language(device) != portable_language) add_later_features(target, device, extensions);
  if (lists("cl_intel_subgroups") && lists("cl_intel_required_subgroup_size")) {
    constexpr cl_device_info sub_group_sizes = 0x4108;
    // The smallest leaves a work-item the most registers. Recent GPUs have none of 8.
    const auto sizes = later_property<std::array<std::size_t, 16>>(device, sub_group_sizes);
    target.features.insert(Feature::sub_groups);
    target.sub_group = std::ranges::count(sizes, 8) > 0 ? 8 : 16;
  }
  // Another driver for the same GPU takes no PTX.
  target.takes_ptx = lists("cl_nv_compiler_options");
  const cl_uint generation = target.takes_ptx ? info<CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV>(device) : 0;
  target.has_tensor_cores = generation >= ampere;
  if (target.takes_ptx) target.features.insert(Feature::sub_groups);
  if (generation >= volta) target.features.insert(Feature::dot_products);
}

}  // namespace

std::size_t most_pixels(const cl::Device& device) {
  return later_property<std::size_t>(device, CL_DEVICE_IMAGE_MAX_BUFFER_SIZE);
}

std::string_view newest_language(const cl::Device& device) {
  if (info<CL_DEVICE_VERSION>(device).starts_with("OpenCL 3.")) return "CL3.0";
  return info<CL_DEVICE_OPENCL_C_VERSION>(device).starts_with("OpenCL C 2.") ? "CL2.0" : portable_language;
}

Target target_of(const cl::Device& device) {
  constexpr std::size_t largest_useful_group = 1024;
  require_usable(describe(device));
  const std::string name = info<CL_DEVICE_NAME>(device);
  Target target = family_of(info<CL_DEVICE_VENDOR>(device), name, kind_of(device) == "cpu");
  target.name = name;
  target.compute_units =
      std::max<std::int64_t>(1, info<CL_DEVICE_MAX_COMPUTE_UNITS>(device) / target.execution_units);
  target.max_group = static_cast<std::int64_t>(
      std::min({info<CL_DEVICE_MAX_WORK_GROUP_SIZE>(device),
                info<CL_DEVICE_MAX_WORK_ITEM_SIZES>(device).at(0), largest_useful_group}));
  target.local_bytes = static_cast<std::int64_t>(info<CL_DEVICE_LOCAL_MEM_SIZE>(device));
  target.argument_bytes = static_cast<std::int64_t>(info<CL_DEVICE_MAX_PARAMETER_SIZE>(device));
  target.address_bits = static_cast<int>(info<CL_DEVICE_ADDRESS_BITS>(device));
  target.float_lanes = info<CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT>(device);
  set_features(target, device, info<CL_DEVICE_EXTENSIONS>(device));
  return target;
}

Target target_of(cl_command_queue queue) {
  return target_of(info<CL_QUEUE_DEVICE>(cl::CommandQueue(queue, true)));
}

}  // namespace kiln::opencl
