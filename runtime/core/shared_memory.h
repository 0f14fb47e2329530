// What a device offers if its memory is the host's.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include <kiln/tensor.h>

namespace kiln::detail {

class SharedMemory {
 public:
  /// Below this, a copy costs less than the calls that would spare it.
  static constexpr std::size_t least_bytes = 256 << 10;

  SharedMemory() = default;
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  virtual ~SharedMemory() = default;

  /// A tensor that kernels read where the bytes lie. There is none if the driver would copy them, as those of
  /// phones do, if they are not aligned to 16 bytes, or if they share a page with a borrowed tensor that
  /// still lives.
  virtual std::optional<Tensor> borrow(const TensorType& type, std::string_view bytes) = 0;
  /// For a result that `hand_over` will take.
  virtual Buffer allocate(std::size_t bytes) = 0;
  /// Waits for a dense tensor's values, and gives the host its memory for good.
  virtual std::shared_ptr<std::byte> hand_over(const Tensor& tensor) = 0;
  /// Lets the host write all of a buffer that nothing uses yet.
  virtual void fill(const Buffer& buffer, const std::function<void(std::byte*)>& write) = 0;
};

}  // namespace kiln::detail
