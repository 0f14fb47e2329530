#include "runtime/cpu/workspaces.h"

#include "runtime/core/tensor_view.h"
#include "runtime/cpu/memory.h"

namespace kiln::cpu {

Workspaces::Workspaces(std::size_t bytes) : bytes_(bytes) {
  // Its pages take no memory until a run touches them.
  if (bytes > 0) add_spare();
}

void Workspaces::add_spare() {
  // With room for all, giving one back cannot fail.
  spare_.reserve(count_ + 1);
  spare_.emplace_back(static_cast<Byte*>(allocate_memory(bytes_)));
  ++count_;
}

void Workspaces::Loan::borrow(const Tensor* given) {
  if (given != nullptr) {
    data_ = static_cast<Byte*>(view_of(*given).storage.host) + view_of(*given).offset;
    return;
  }
  const std::lock_guard lock(owner_.mutex_);
  if (owner_.spare_.empty()) owner_.add_spare();
  memory_ = std::move(owner_.spare_.back());
  owner_.spare_.pop_back();
  data_ = memory_.get();
}

void Workspaces::Loan::give_back() {
  const std::lock_guard lock(owner_.mutex_);
  owner_.spare_.push_back(std::move(memory_));
}

}  // namespace kiln::cpu
