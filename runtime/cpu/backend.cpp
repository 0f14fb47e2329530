#include "runtime/cpu/backend.h"

#include <cstring>
#include <utility>

#include <kiln/version.h>
#include "generator/base/fail.h"
#include "generator/descriptor/state.h"
#include "runtime/core/fault.h"
#include "runtime/core/strided_copy.h"
#include "runtime/core/tensor_view.h"
#include "runtime/cpu/memory.h"
#include "runtime/cpu/named_executable.h"
#include "runtime/cpu/recording.h"

namespace kiln::cpu {
namespace {

/// Every CPU runtime can use every other's memory.
constexpr char host_domain = 0;

class HostStorage final : public detail::Storage {
 public:
  explicit HostStorage(Memory memory) : HostStorage(memory.data(), memory.size()) {
    owned_ = std::move(memory);
  }
  /// Borrows the memory.
  HostStorage(void* memory, std::size_t bytes) {
    size = bytes;
    host = memory;
    domain = &host_domain;
    origin = reinterpret_cast<std::uintptr_t>(memory);
  }

 private:
  Memory owned_;
};

std::byte* address(const detail::TensorView& view) {
  return static_cast<std::byte*>(view.storage.host) + view.offset;
}

/// If so, a copy row by row could overwrite what it has yet to read.
bool shares_memory(const detail::TensorView& view, const std::byte* dense) {
  const auto begin = reinterpret_cast<std::uintptr_t>(dense);
  return begin < view.end && view.begin < begin + detail::dense_bytes(view.type);
}

class HostBackend final : public detail::Backend {
 public:
  explicit HostBackend(const RuntimeOptions& options)
      : session_(std::make_shared<Session>(options)), device_(describe(session_->pool.size())) {}

  const DeviceInfo& device() const noexcept override { return device_; }
  const void* domain() const noexcept override { return &host_domain; }
  cl_command_queue native_queue() const noexcept override { return nullptr; }
  detail::AtomicCounters& counters() noexcept override { return session_->counters; }

  std::unique_ptr<detail::Executable> build(const Descriptor& descriptor,
                                            const detail::Tuning& tuning) override {
    if (tuning.hint != Schedule{.stream = tuning.hint.stream})
      refuse("the only hint that the CPU back end takes is stream=2");
    const bool always_streams = tuning.hint.stream == 2;
    if (!descriptor.names().empty()) return make_named_executable(session_, descriptor, always_streams);
    return make_executable(session_, state_of(descriptor).program(), always_streams);
  }

  /// There is nothing to compile, so nothing can be missing.
  bool is_cached(const Descriptor& /*descriptor*/) override { return true; }

  std::unique_ptr<detail::Recording> record(List<ReplayStep> steps, const Tensor& workspace,
                                            const ReplayOptions& options) override {
    if (options.queue != nullptr) refuse("the CPU back end has no queues");
    return make_recording(session_, steps, workspace);
  }

  Buffer allocate(std::size_t bytes) override {
    return make_handle<Buffer>(std::make_shared<HostStorage>(Memory(bytes)));
  }

  Buffer wrap(void* host, std::size_t bytes) override {
    return make_handle<Buffer>(std::make_shared<HostStorage>(host, bytes));
  }
  Buffer wrap(cl_mem /*buffer*/) override { refuse("the CPU back end cannot use a cl_mem"); }
  Event wrap(cl_event /*event*/) override { refuse("the CPU back end cannot use a cl_event"); }

  void write(const detail::TensorView& view, const std::byte* host) override {
    const std::size_t bytes = detail::dense_bytes(view.type);
    if (view.type.strides.empty()) return void(std::memmove(address(view), host, bytes));
    const std::vector<std::byte> copy(host, host + (shares_memory(view, host) ? bytes : 0));
    detail::copy_to_strided(view.type, address(view), copy.empty() ? host : copy.data());
  }

  void start_copy(const detail::TensorView& from, const detail::TensorView& to) override {
    read(from, address(to));
  }
  void read(const detail::TensorView& view, std::byte* host) override {
    const std::size_t bytes = detail::dense_bytes(view.type);
    if (view.type.strides.empty()) return void(std::memmove(host, address(view), bytes));
    std::vector<std::byte> copy(shares_memory(view, host) ? bytes : 0);
    detail::copy_from_strided(view.type, address(view), copy.empty() ? host : copy.data());
    std::ranges::copy(copy, host);
  }

  // Launches end before they return.
  void keep_order() override {}
  void wait_for_queue() override {}

  void check() override {
    const std::lock_guard lock(session_->fault_mutex);
    if (const std::optional<FaultRecord> fault = std::exchange(session_->sticky_fault, std::nullopt))
      detail::throw_fault(*fault);
  }

 private:
  std::shared_ptr<Session> session_;
  DeviceInfo device_;
};

}  // namespace

DeviceInfo describe(int threads) {
  return {"cpu",
          fmt::format("CPU ({})", choose_kernels().name),
          "cpu",
          "",
          "Kiln",
          KILN_VERSION,
          KILN_VERSION,
          threads,
          memory_bytes(),
          "",
          8 * sizeof(void*),
          8 * sizeof(void*)};
}

std::unique_ptr<detail::Backend> open_backend(const RuntimeOptions& options) {
  return std::make_unique<HostBackend>(options);
}

}  // namespace kiln::cpu
