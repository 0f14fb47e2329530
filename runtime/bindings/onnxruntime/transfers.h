// How ONNX Runtime makes tensors on Kiln's devices, and copies them.
#pragma once

#include <atomic>

#include "runtime/bindings/onnxruntime/device.h"

namespace kiln::provider {

/// Null for any other memory.
Device* owner_of(Devices& devices, const OrtMemoryDevice* memory);

class Allocator : public OrtAllocator {
 public:
  Allocator(Device& device, const OrtLogger* logger);
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;
  ~Allocator();

 private:
  Device& device_;
  const OrtLogger* logger_;
  /// Each registration makes an allocator for each device, and those must not open it.
  std::atomic<DeviceMemory*> used_ = nullptr;
};

/// While it is set, this thread's uploads do not wait, so they travel while the launches are enqueued.
/// Whoever sets it must keep their sources until the device's queue is empty.
inline thread_local bool uploads_in_background = false;

/// ONNX Runtime releases it.
OrtDataTransferImpl* new_data_transfer(Devices& devices);

}  // namespace kiln::provider
