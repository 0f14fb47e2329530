#pragma once

#include <kiln/tensor.h>

#include "runtime/core/workspace_pool.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/memory.h"

namespace kiln::cpu {

/// A plan's way to the workspaces that all plans of the process share: one for each run that is under way.
class Workspaces {
  using Pool = detail::WorkspacePool<Memory>;

 public:
  /// The workspace of one run: the caller's if there is one.
  class Loan {
   public:
    Loan(const Workspaces& owner, const Tensor* given) : loan_(owner.pool_) {
      if (owner.bytes_ > 0) borrow(owner.bytes_, given);
    }

    Byte* data() const { return data_; }

   private:
    void borrow(std::size_t bytes, const Tensor* given);

    Pool::Loan loan_;
    Byte* data_ = nullptr;
  };

  explicit Workspaces(std::size_t bytes);

  std::size_t bytes() const { return bytes_; }

  /// For when memory has run out. Returns whether there was anything to free.
  static bool free_idle() { return shared_pool().free_idle_blocks(); }

 private:
  static Pool& shared_pool();

  std::size_t bytes_;
  Pool& pool_ = shared_pool();
  Pool::Claim claim_{pool_, bytes_};
};

}  // namespace kiln::cpu
