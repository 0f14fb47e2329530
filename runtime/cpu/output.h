#pragma once

#include <array>
#include <cstring>

#include "runtime/cpu/job.h"

namespace kiln::cpu {

/// Where a task writes one dense block. On a machine that streams, the block is put together in the cache
/// and leaves it in whole lines, however small the pieces that it was made of.
class Output {
 public:
  /// `next` is what the following task will read, if that is one run of about as many bytes.
  Output(const Machine& machine, bool is_dense, Byte* target, std::int64_t bytes, const Byte* next = nullptr)
      : kernels_(machine.kernels),
        target_(target),
        next_(next),
        bytes_(machine.streams && is_dense && bytes <= block_bytes ? bytes : 0) {}
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output() {
    if (bytes_ > 0)
      kernels_.stream(target_, staged_.data(), bytes_, next_ != nullptr ? next_ : staged_.data());
  }

  Byte* data() { return bytes_ > 0 ? staged_.data() : target_; }

 private:
  const Kernels& kernels_;
  Byte* target_;
  const Byte* next_;
  std::int64_t bytes_;
  alignas(64) std::array<Byte, block_bytes> staged_;
};

/// Streams a dense run that is put together in small blocks, which need not end on cache lines.
class Spool {
 public:
  Spool(const Kernels& kernels, Byte* target) : kernels_(kernels), target_(target) {}
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool() { std::memcpy(target_, staged_.data(), held_); }

  /// Room for `block_bytes`.
  Byte* data() { return staged_.data() + held_; }

  /// Sends on the whole lines among what has been written, and holds back the rest.
  void advance(std::size_t bytes) {
    const std::size_t written = held_ + bytes;
    held_ = std::min(written, reinterpret_cast<std::uintptr_t>(target_ + written) % line);
    kernels_.stream(target_, staged_.data(), written - held_, staged_.data());
    target_ += written - held_;
    std::memmove(staged_.data(), &staged_[written - held_], line);
  }

 private:
  static constexpr std::size_t line = line_bytes;

  const Kernels& kernels_;
  Byte* target_;
  std::size_t held_ = 0;
  alignas(line) std::array<Byte, block_bytes + 2 * line> staged_;
};

/// Rows that are long enough go around the cache as they are.
inline bool streams_directly(const Machine& machine, std::int64_t row_bytes) {
  return machine.streams && row_bytes >= 1024;
}

inline void prefetch(const Byte* data, std::int64_t bytes) {
  for (std::int64_t at = 0; at < bytes; at += 64) __builtin_prefetch(data + at);
}

}  // namespace kiln::cpu
