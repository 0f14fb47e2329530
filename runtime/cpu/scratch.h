#pragma once

#include <algorithm>
#include <cstdint>
#include <thread>

#include "generator/base/arithmetic.h"
#include "runtime/cpu/kernels.h"

namespace kiln::cpu {

/// Room for the tasks of one run that need more than a stack has: a slot for each thread, and a part that
/// they share. Products, pools, attention and resizes take about 1 MiB a thread. A plan's `workspace_bytes`
/// does not count it.
class Scratch {
 public:
  /// For all the slots. If threads outnumber those that fit, some wait.
  static constexpr std::int64_t most_bytes = 12 << 20;
  static constexpr std::int64_t most_shared_bytes = 4 << 20;

  /// Holds a slot until it goes. A thread keeps to the one that it had last, which is in its cache.
  class Slot {
   public:
    explicit Slot(const Scratch& scratch) {
      static thread_local int number = 0;
      for (int tries = 1;; ++tries, ++number) {
        number %= scratch.slots_;
        flag_ = scratch.data_ + number * scratch.stride_;
        // Before version 19, libc++ has no `std::atomic_ref`.
        if (__atomic_exchange_n(flag_, 1, __ATOMIC_ACQUIRE) == 0) return;
        if (tries % scratch.slots_ == 0) std::this_thread::yield();
      }
    }
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot() { __atomic_store_n(flag_, 0, __ATOMIC_RELEASE); }

    /// It starts on a cache line.
    Byte* data() const { return flag_ + line_bytes; }

   private:
    Byte* flag_;
  };

  Scratch() = default;
  Scratch(std::int64_t slot_bytes, int threads, std::int64_t shared_bytes)
      : stride_(round_up(slot_bytes + line_bytes, page)),
        slots_(slot_bytes == 0
                   ? 0
                   : static_cast<int>(std::clamp<std::int64_t>(most_bytes / stride_, 1, threads))),
        shared_bytes_(shared_bytes) {}

  std::int64_t bytes() const { return stride_ * slots_ + shared_bytes_; }
  Byte* shared() const { return data_ + stride_ * slots_; }

  /// The same slots in this memory, all free.
  Scratch at(Byte* data) const {
    Scratch placed = *this;
    placed.data_ = data;
    for (int slot = 0; slot < slots_; ++slot) data[slot * stride_] = 0;
    return placed;
  }

 private:
  static constexpr std::int64_t page = 4096;

  Byte* data_ = nullptr;
  std::int64_t stride_ = 0;
  int slots_ = 0;
  std::int64_t shared_bytes_ = 0;
};

}  // namespace kiln::cpu
