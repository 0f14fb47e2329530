#pragma once

#include <cstddef>
#include <memory>

#include <kiln/event.h>
#include <kiln/opencl_handles.h>
#include <kiln/types.h>

namespace kiln {

namespace detail {
class Storage;
}

/// Bytes that a device can reach, from Runtime::allocate or Runtime::wrap. Copies share them.
class Buffer {
 public:
  explicit Buffer(std::shared_ptr<const detail::Storage> storage) noexcept : storage_(std::move(storage)) {}

  std::size_t size() const noexcept;
  /// Valid while this Buffer lives; null if it is empty or not OpenCL's.
  cl_mem native() const noexcept;
  /// The bytes themselves on the CPU back end; null on any other.
  void* data() const noexcept;

  const detail::Storage& storage() const noexcept { return *storage_; }

 private:
  std::shared_ptr<const detail::Storage> storage_;
};

/// A typed view of a buffer. Copying one copies no data and allocates nothing.
class Tensor {
 public:
  /// `offset` is in bytes, and may be any multiple of the element size. Throws if the view does not fit.
  Tensor(Buffer buffer, TensorType type, std::size_t offset = 0);

  const Buffer& buffer() const noexcept;
  const TensorType& type() const noexcept;
  std::size_t offset() const noexcept;
  /// The launch that fills the result of one of Runtime's ops. Already done for any other tensor.
  const Event& ready() const noexcept { return ready_; }

  struct View;
  const View& view() const noexcept { return *view_; }

 private:
  friend class Runtime;
  std::shared_ptr<const View> view_;
  Event ready_;
};

}  // namespace kiln
