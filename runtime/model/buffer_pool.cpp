#include "runtime/model/buffer_pool.h"

#include <algorithm>
#include <bit>

namespace kiln::model {
namespace {

std::size_t room_for(const TensorType& type) {
  constexpr std::size_t small_bytes = 1 << 20;
  const std::size_t bytes = type.span_bytes();
  return bytes < small_bytes ? std::bit_ceil(std::max<std::size_t>(bytes, 4096)) : bytes;
}

}  // namespace

std::vector<Tensor> BufferPool::borrow(Runtime& runtime, const std::vector<TensorType>& types) {
  std::unique_lock lock(mutex_);
  const auto idle = std::ranges::find_if(idle_, [&](const std::vector<Tensor>& tensors) {
    return std::ranges::equal(
        tensors, types, {}, [](const Tensor& tensor) { return tensor.buffer().size(); }, room_for);
  });
  std::vector<Tensor> tensors;
  if (idle != idle_.end()) {
    tensors = std::move(*idle);
    idle_.erase(idle);
  }
  lock.unlock();
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (i == tensors.size()) tensors.emplace_back(runtime.allocate(room_for(types[i])), types[i]);
    if (tensors[i].type() != types[i]) tensors[i] = Tensor(tensors[i].buffer(), types[i]);
  }
  return tensors;
}

void BufferPool::give_back(std::vector<Tensor> tensors) {
  constexpr std::size_t most_idle = 4;
  const std::lock_guard lock(mutex_);
  idle_.push_front(std::move(tensors));
  if (idle_.size() > most_idle) idle_.pop_back();
}

}  // namespace kiln::model
