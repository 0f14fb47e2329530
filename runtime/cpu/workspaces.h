#pragma once

#include <kiln/tensor.h>

#include "runtime/core/workspace_pool.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/memory.h"

namespace kiln::cpu {

/// A plan's way to the workspaces that all plans of the process share: one for each run that is under way.
/// Once its jobs exist, growing that pool is the only allocation that a run may make.
class Workspaces {
  using Pool = detail::WorkspacePool<Memory>;

 public:
  /// The workspace of one run: the caller's if there is one.
  class Loan {
   public:
    Loan(const Workspaces& owner, const Tensor* given) : loan_(owner.pool_) {
      if (owner.bytes_ + owner.scratch_bytes_ > 0) borrow(owner, given);
    }

    Byte* data() const { return data_; }
    /// The threads' scratch always comes from the pool.
    Byte* scratch() const { return scratch_; }

   private:
    void borrow(const Workspaces& owner, const Tensor* given);

    Pool::Loan loan_;
    Byte* data_ = nullptr;
    Byte* scratch_ = nullptr;
  };

  Workspaces(std::size_t bytes, std::size_t scratch_bytes);

  std::size_t bytes() const { return bytes_; }

  /// For when memory has run out. Returns whether there was anything to free.
  static bool free_idle() { return shared_pool().free_idle_blocks(); }

 private:
  static Pool& shared_pool();

  std::size_t bytes_;
  std::size_t scratch_bytes_;
  Pool& pool_ = shared_pool();
  Pool::Claim claim_{pool_, bytes_ + scratch_bytes_};
};

}  // namespace kiln::cpu
