// Finding an OpenCL library at run time.
#pragma once

#include <string>

#include "runtime/process/fork_guard.h"

namespace kiln::opencl {

/// The process that first used the driver.
inline const detail::ForkGuard& driver_process() {
  static const detail::ForkGuard first;
  return first;
}

/// Returns whether OpenCL can be called. A library stays for good; without one, the next call looks again.
/// Throws if `$KILN_OPENCL_LIBRARY` cannot be used. Thread-safe.
///
/// It takes the library that the variable names, or else the first of these that has a device and every
/// function that Kiln calls:
/// 1. The OpenCL that the program has linked or preloaded, such as Oclgrind's.
/// 2. A `libOpenCL*` that a plug-in has loaded.
/// 3. The usual names on Linux and Android, and then Android's vendor folders.
///
/// A preloaded layer that defines only some functions applies to whichever is taken.
bool load_library();

/// A line for each library that the last search passed over, with the reason. Each starts with a line break.
std::string libraries_passed_over();

}  // namespace kiln::opencl
