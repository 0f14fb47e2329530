#include "runtime/opencl/device_target.h"

#include <algorithm>

#include "runtime/opencl/backend.h"
#include "runtime/opencl/device_facts.h"
#include "runtime/opencl/devices.h"

namespace kiln::opencl {

Target target_of(const cl::Device& device) {
  constexpr std::size_t largest_useful_group = 1024;
  require_usable(describe(device));
  const std::string name = info<CL_DEVICE_NAME>(device);
  const std::string extensions = info<CL_DEVICE_EXTENSIONS>(device);
  Target target = family_of(info<CL_DEVICE_VENDOR>(device), name, kind_of(device) == "cpu");
  target.name = name;
  target.compute_units = std::max<std::int64_t>(1, info<CL_DEVICE_MAX_COMPUTE_UNITS>(device));
  target.max_group = static_cast<std::int64_t>(
      std::min({info<CL_DEVICE_MAX_WORK_GROUP_SIZE>(device),
                info<CL_DEVICE_MAX_WORK_ITEM_SIZES>(device).at(0), largest_useful_group}));
  target.local_bytes = static_cast<std::int64_t>(info<CL_DEVICE_LOCAL_MEM_SIZE>(device));
  target.argument_bytes = static_cast<std::int64_t>(info<CL_DEVICE_MAX_PARAMETER_SIZE>(device));
  target.address_bits = static_cast<int>(info<CL_DEVICE_ADDRESS_BITS>(device));
  target.float_lanes = info<CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT>(device);
  // Another driver for the same GPU takes no PTX.
  target.takes_ptx = extensions.find("cl_nv_compiler_options") != std::string::npos;
  constexpr cl_uint ampere = 8;
  target.has_tensor_cores = target.takes_ptx && info<CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV>(device) >= ampere;
  return target;
}

Target target_of(cl_command_queue queue) {
  return target_of(info<CL_QUEUE_DEVICE>(cl::CommandQueue(queue, true)));
}

}  // namespace kiln::opencl
