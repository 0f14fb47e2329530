#pragma once

#include <cstdlib>
#include <memory>
#include <mutex>
#include <vector>

#include <kiln/tensor.h>

#include "runtime/cpu/kernels.h"

namespace kiln::cpu {

/// A plan's own workspaces: one from the start, and as many more as threads have run the plan at once.
class Workspaces {
  struct Release {
    void operator()(Byte* memory) const { std::free(memory); }
  };
  using Memory = std::unique_ptr<Byte, Release>;

 public:
  /// The workspace of one run: the caller's if there is one.
  class Loan {
   public:
    Loan(Workspaces& owner, const Tensor* given) : owner_(owner) {
      if (owner.bytes_ > 0) borrow(given);
    }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() {
      if (memory_) give_back();
    }

    Byte* data() const { return data_; }

   private:
    void borrow(const Tensor* given);
    void give_back();

    Workspaces& owner_;
    Memory memory_;
    Byte* data_ = nullptr;
  };

  explicit Workspaces(std::size_t bytes);

  std::size_t bytes() const { return bytes_; }

 private:
  void add_spare();

  std::size_t bytes_;
  std::mutex mutex_;
  std::vector<Memory> spare_;
  std::size_t count_ = 0;
};

}  // namespace kiln::cpu
