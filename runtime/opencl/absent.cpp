// Stands in for the rest of this folder in a build without OpenCL.
#include "generator/base/fail.h"
#include "runtime/opencl/backend.h"

namespace kiln::opencl {

std::vector<DeviceInfo> list_devices() {
  return {};
}

DeviceInfo find_device(std::string_view /*choice*/) {
  fail(ErrorCode::device_not_found, "this build of Kiln has no OpenCL; use the device \"cpu\"");
}

std::unique_ptr<detail::Backend> open_backend(std::string_view choice, const RuntimeOptions& /*options*/) {
  find_device(choice);
  return nullptr;
}

std::unique_ptr<detail::Backend> adopt_backend(cl_command_queue /*queue*/, const RuntimeOptions& options) {
  return open_backend("", options);
}

}  // namespace kiln::opencl
