#pragma once

#include <list>
#include <mutex>

#include <kiln/runtime.h>

namespace kiln::model {

/// Device memory for the inputs and outputs of runs on host arrays, since a driver is slow to allocate.
/// Thread-safe.
class BufferPool {
 public:
  /// Their buffers may be somewhat larger, so that a mask that grows step by step keeps its own.
  std::vector<Tensor> borrow(Runtime& runtime, const std::vector<TensorType>& types);
  void give_back(std::vector<Tensor> tensors);

 private:
  std::mutex mutex_;
  /// The last used comes first.
  std::list<std::vector<Tensor>> idle_;
};

}  // namespace kiln::model
