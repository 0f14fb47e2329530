#include "runtime/opencl/ptx_assembler.h"

#include <dlfcn.h>

#include <array>

namespace kiln::opencl {
namespace {

/// Calls a function of CUDA's driver API, and says whether it succeeded.
template <typename... Arguments>
bool cuda(const char* function, Arguments... arguments) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  void* const address = library != nullptr ? dlsym(library, function) : nullptr;
  return address != nullptr && reinterpret_cast<int (*)(Arguments...)>(address)(arguments...) == 0;
}

using Uuid = std::array<unsigned char, CL_UUID_SIZE_KHR>;

std::string linked(const std::string& ptx) {
  constexpr int ptx_input = 1;
  constexpr unsigned no_options = 0;
  void* link = nullptr;
  if (!cuda("cuLinkCreate_v2", no_options, nullptr, nullptr, &link)) return "";
  const char* code = nullptr;
  std::size_t size = 0;
  const bool is_linked = cuda("cuLinkAddData_v2", link, ptx_input, ptx.c_str(), ptx.size() + 1, "kiln",
                              no_options, nullptr, nullptr) &&
                         cuda("cuLinkComplete", link, &code, &size);
  std::string result = is_linked ? std::string(code, size) : "";
  cuda("cuLinkDestroy", link);
  return result;
}

}  // namespace

PtxAssembler::~PtxAssembler() {
  if (context_ != nullptr) cuda("cuDevicePrimaryCtxRelease_v2", cuda_device_);
}

void PtxAssembler::open_context() {
  // CUDA numbers the GPUs in an order of its own.
  Uuid wanted{};
  if (clGetDeviceInfo(device_(), CL_DEVICE_UUID_KHR, wanted.size(), wanted.data(), nullptr) != CL_SUCCESS)
    return;
  if (!cuda("cuInit", 0U)) return;
  for (int ordinal = 0; cuda("cuDeviceGet", &cuda_device_, ordinal); ++ordinal) {
    Uuid found{};
    if (!cuda("cuDeviceGetUuid", found.data(), cuda_device_) || found != wanted) continue;
    // An application that uses CUDA has this context already.
    if (!cuda("cuDevicePrimaryCtxRetain", &context_, cuda_device_)) context_ = nullptr;
    return;
  }
}

std::string PtxAssembler::machine_code_of(const std::string& binary) {
  if (!binary.starts_with("//") || binary.find("\n.target sm_") == std::string::npos) return "";
  std::call_once(has_tried_, [this] { open_context(); });
  if (context_ == nullptr || !cuda("cuCtxPushCurrent_v2", context_)) return "";
  std::string code = linked(binary);
  void* popped = nullptr;
  cuda("cuCtxPopCurrent_v2", &popped);
  return code;
}

}  // namespace kiln::opencl
