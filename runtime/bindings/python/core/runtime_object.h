#pragma once

#include <array>
#include <deque>
#include <memory>
#include <optional>

#include <kiln/runtime.h>
#include <nanobind/nanobind.h>

#include "runtime/bindings/python/core/notices.h"

namespace kiln::python {

namespace nb = nanobind;

/// The base of kiln.Runtime. Its methods need the GIL.
class RuntimeObject {
 public:
  /// `queue` is the address of a cl_command_queue to adopt, or 0.
  RuntimeObject(const nb::dict& options, std::uintptr_t queue);
  RuntimeObject(const RuntimeObject&) = delete;
  RuntimeObject& operator=(const RuntimeObject&) = delete;
  ~RuntimeObject();

  Runtime& runtime() { return *runtime_; }
  Notices& notices() { return *notices_; }
  bool is_cpu() const noexcept { return is_cpu_; }
  Tensor wrap(void* data, const TensorType& type);

  /// Keeps `owner` until the launch has ended. A driver retains a cl_mem, but neither the host memory under
  /// it nor its place in a pool. The buffer remembers the launch for later wraps of that cl_mem.
  void hold(const Event& launch, const Buffer& buffer, nb::object owner);
  void release_finished();

 private:
  struct BorrowedMemory {
    Event launch;
    nb::object owner;
    Buffer buffer;
  };

  std::shared_ptr<Notices> notices_ = std::make_shared<Notices>();
  std::optional<Runtime> runtime_;
  bool is_cpu_ = false;
  std::deque<BorrowedMemory> borrowed_;
  /// A cache of wrappers by address, as a loop meets the same weights and temporaries again. They own no
  /// memory.
  std::array<std::optional<Tensor>, 61> wrapped_;
};

/// Python has OpenCL's handles as integers.
template <typename Handle>
Handle handle_at(std::uintptr_t address) {
  return reinterpret_cast<Handle>(address);  // NOLINT(performance-no-int-to-ptr)
}

void bind_runtime(nb::module_& module);

}  // namespace kiln::python
