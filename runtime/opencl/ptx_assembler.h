// NVIDIA's binaries are PTX, which its driver assembles at every load. It takes machine code too, a hundred
// times as fast, and its own CUDA library can make that.
#pragma once

#include <mutex>
#include <string>

#include "runtime/opencl/cl.h"

namespace kiln::opencl {

class PtxAssembler {
 public:
  explicit PtxAssembler(cl::Device device) : device_(std::move(device)) {}
  PtxAssembler(const PtxAssembler&) = delete;
  PtxAssembler& operator=(const PtxAssembler&) = delete;
  ~PtxAssembler();

  /// The result is empty if `binary` is not PTX, or if CUDA fails in any way. Any thread may call it.
  std::string machine_code_of(const std::string& binary);

 private:
  void open_context();

  const cl::Device device_;
  std::once_flag has_tried_;
  int cuda_device_ = 0;
  /// Only a process that compiles pays for it.
  void* context_ = nullptr;
};

}  // namespace kiln::opencl
