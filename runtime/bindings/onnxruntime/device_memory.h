#pragma once

#include <list>
#include <map>
#include <mutex>

#include <kiln/runtime.h>

namespace kiln::provider {

/// Between dense tensors of one runtime. It throws if the values depend on a bad index.
void copy_within(Runtime& runtime, const Tensor& from, const Tensor& to);

/// OpenCL buffers behind addresses. ONNX Runtime adds offsets to what an allocator gives it, so each buffer
/// has a range of address space, with no memory behind it. Thread-safe.
class DeviceMemory {
 public:
  explicit DeviceMemory(Runtime owner) : runtime(std::move(owner)) {}

  void* allocate(std::size_t bytes);
  /// The buffer stays for a later allocation, since a driver is slow to make one.
  void free(const void* address);
  /// It is freed with the last copy of the pointer.
  std::shared_ptr<void> borrow(std::size_t bytes);
  void release_idle();
  /// The address may lie inside a block.
  Tensor tensor_at(const void* address, const TensorType& type);

  /// It has the context, and the one queue that keeps all uses in order.
  Runtime runtime;

 private:
  struct Block {
    Buffer buffer;
    std::shared_ptr<void> addresses;
  };

  Block new_block(std::size_t bytes);

  std::mutex mutex_;
  std::map<std::uintptr_t, Block> used_;
  /// The last freed comes first.
  std::list<Block> idle_;
  std::size_t used_bytes_ = 0;
  std::size_t idle_bytes_ = 0;
  std::size_t peak_bytes_ = 0;
};

}  // namespace kiln::provider
