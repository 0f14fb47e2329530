#pragma once

#include <atomic>
#include <cstdint>
#include <thread>

#include "generator/base/arithmetic.h"
#include "runtime/cpu/kernels.h"

namespace kiln::cpu {

/// Room for the tasks of one run that need more than a stack has: a slot for each thread.
class Scratch {
 public:
  /// Holds a slot until it goes. A thread keeps to the one that it had last, which is in its cache.
  class Slot {
   public:
    explicit Slot(const Scratch& scratch) {
      static thread_local int number = 0;
      for (int tries = 1;; ++tries, ++number) {
        number %= scratch.slots_;
        flag_ = scratch.data_ + number * scratch.stride_;
        if (std::atomic_ref(*flag_).exchange(1, std::memory_order_acquire) == 0) return;
        // A pool of the user's may run more tasks at once than it said.
        if (tries % scratch.slots_ == 0) std::this_thread::yield();
      }
    }
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot() { std::atomic_ref(*flag_).store(0, std::memory_order_release); }

    /// It starts on a cache line.
    Byte* data() const { return flag_ + line; }

   private:
    Byte* flag_;
  };

  Scratch() = default;
  Scratch(std::int64_t slot_bytes, int slots)
      : stride_(round_up(slot_bytes + line, page)), slots_(slot_bytes == 0 ? 0 : slots) {}

  std::int64_t bytes() const { return stride_ * slots_; }

  /// The same slots in this memory, all free.
  Scratch at(Byte* data) const {
    Scratch placed = *this;
    placed.data_ = data;
    for (int slot = 0; slot < slots_; ++slot) data[slot * stride_] = 0;
    return placed;
  }

 private:
  static constexpr std::int64_t line = 64;
  static constexpr std::int64_t page = 4096;

  Byte* data_ = nullptr;
  std::int64_t stride_ = 0;
  int slots_ = 0;
};

}  // namespace kiln::cpu
