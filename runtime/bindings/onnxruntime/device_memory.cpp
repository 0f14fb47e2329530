#include "runtime/bindings/onnxruntime/device_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>

#include "generator/base/fail.h"
#include "runtime/core/runtime_state.h"
#include "runtime/core/tensor_view.h"

namespace kiln::provider {
namespace {

/// Up to an eighth more, so that a tensor that grows step by step mostly finds an idle block.
std::size_t block_size(std::size_t bytes) {
  constexpr std::size_t page = 4096;
  const std::size_t step = std::max(page, std::bit_floor(bytes) / 8);
  return (bytes / step + 1) * step;
}

}  // namespace

void copy_within(Runtime& runtime, const Tensor& from, const Tensor& to) {
  runtime.check(from);
  state_of(runtime).backend->start_copy(view_of(from), view_of(to));
  runtime.mark_written(to);
}

DeviceMemory::Block DeviceMemory::new_block(std::size_t bytes) {
  Buffer buffer = runtime.allocate(bytes);
  void* start = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) fail(ErrorCode::device, "there are no addresses left for {} bytes", bytes);
  return {std::move(buffer), {start, [bytes](void* range) { munmap(range, bytes); }}};
}

void* DeviceMemory::allocate(std::size_t bytes) {
  const std::size_t size = block_size(bytes);
  const std::lock_guard lock(mutex_);
  const auto idle = std::ranges::find(idle_, size, [](const Block& block) { return block.buffer.size(); });
  const Block block = idle != idle_.end() ? *idle : new_block(size);
  if (idle != idle_.end()) {
    idle_bytes_ -= size;
    idle_.erase(idle);
  }
  used_.emplace(reinterpret_cast<std::uintptr_t>(block.addresses.get()), block);
  peak_bytes_ = std::max(peak_bytes_, used_bytes_ += size);
  return block.addresses.get();
}

void DeviceMemory::free(const void* address) {
  const std::lock_guard lock(mutex_);
  const auto freed = used_.extract(reinterpret_cast<std::uintptr_t>(address));
  if (freed.empty()) return;
  idle_.push_front(freed.mapped());
  used_bytes_ -= idle_.front().buffer.size();
  idle_bytes_ += idle_.front().buffer.size();
  for (; idle_bytes_ > 2 * peak_bytes_; idle_.pop_back()) idle_bytes_ -= idle_.back().buffer.size();
}

std::shared_ptr<void> DeviceMemory::borrow(std::size_t bytes) {
  return {allocate(bytes), [this](void* address) { free(address); }};
}

void DeviceMemory::release_idle() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
  idle_bytes_ = 0;
  peak_bytes_ = used_bytes_;
}

Tensor DeviceMemory::tensor_at(const void* address, const TensorType& type) {
  if (type.element_count() == 0) return runtime.empty(type);
  const auto place = reinterpret_cast<std::uintptr_t>(address);
  const std::lock_guard lock(mutex_);
  const auto next = used_.upper_bound(place);
  const auto block = next == used_.begin() ? used_.end() : std::prev(next);
  if (block == used_.end() || place - block->first >= block->second.buffer.size())
    refuse("a tensor is said to be on {}, but the provider's allocator did not make it", runtime.device().id);
  return {block->second.buffer, type, place - block->first};
}

}  // namespace kiln::provider
