#pragma once

#include <set>

#include "runtime/bindings/onnxruntime/device_memory.h"
#include "runtime/bindings/onnxruntime/settings.h"

namespace kiln::provider {

/// ONNX Runtime tells memories apart by vendor. A chip's own id would make this pass for CUDA's or ROCm's.
inline constexpr std::uint32_t vendor_id = 0x4B494C4E;

/// The runtime of the sessions that have equal settings. Thread-safe.
class SharedRuntime {
 public:
  explicit SharedRuntime(Runtime own) : runtime(std::move(own)) {}

  /// It takes each only once.
  void add_bundle(std::string_view image);

  Runtime runtime;

 private:
  std::mutex mutex_;
  std::set<std::string> bundle_digests_;
};

/// One of Kiln's devices, which is opened at its first use. Thread-safe.
class Device {
 public:
  /// `number` is that of its memory.
  Device(DeviceInfo listed, int number, const OrtLogger* logger);

  std::shared_ptr<SharedRuntime> runtime_for(const Settings& settings);
  /// Only an OpenCL device has its own.
  bool has_memory() const { return memory_info != nullptr; }
  DeviceMemory& memory();

  const DeviceInfo info;
  const Ort::MemoryInfo memory_info;

 private:
  const OrtLogger* logger_;
  std::once_flag opened_;
  std::optional<DeviceMemory> memory_;
  std::mutex mutex_;
  std::map<std::map<std::string, std::string>, std::weak_ptr<SharedRuntime>> runtimes_;
};

using Devices = std::list<Device>;

}  // namespace kiln::provider
