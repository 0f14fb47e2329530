// What the device can do at best, measured with plain OpenCL.
#pragma once

#include <functional>

#include <kiln/runtime.h>

namespace kiln::tools {

/// Bytes read plus bytes written a microsecond, by the fastest of several plain 256 MiB copies.
double copy_rate(Runtime& runtime);

/// A kernel with no arguments and no body.
class EmptyKernel {
 public:
  explicit EmptyKernel(const Runtime& runtime) : queue_(runtime.native_queue()) {}

  /// One work-item and no event. The first launch compiles, so that nothing earlier finds the driver warm.
  void launch();

 private:
  cl_command_queue queue_;
  std::function<void()> launch_;
};

}  // namespace kiln::tools
