#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include <kiln/export.h>

namespace kiln {

enum class KILN_API ErrorCode {
  ok,
  invalid_argument,    ///< A bad descriptor, tensor, option or file.
  unsupported,         ///< Well formed, but beyond this build or this device.
  index_out_of_range,  ///< A kernel met a bad index. The error is an IndexError.
  device_not_found,
  device,  ///< The driver failed.
  io,
  internal,
  not_cached,  ///< The op needs a compile, and compiling is turned off.
  cancelled,   ///< A background compile lost its runtime, or tuning was told to stop.
};

/// Everything that Kiln throws, apart from std::bad_alloc. Its code tells bad input from a failing device.
class KILN_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

/// One of the out-of-range indices that a launch met. The launch runs to its end, and a gather writes zeros
/// there. The error comes with a read of that result, or of anything computed from it, until it is
/// overwritten.
class KILN_API IndexError : public Error {
 public:
  IndexError(const std::string& message, std::int64_t index, std::int64_t bound)
      : Error(ErrorCode::index_out_of_range, message), index_(index), bound_(bound) {}

  /// A u64 index of 2^63 or more wraps here; the message has its true value.
  std::int64_t index() const noexcept { return index_; }
  std::int64_t bound() const noexcept { return bound_; }

 private:
  std::int64_t index_;
  std::int64_t bound_;
};

}  // namespace kiln
