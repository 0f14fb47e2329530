#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>

namespace kiln::cpu {

/// All that the machine has.
std::uint64_t memory_bytes();

/// Bytes for a tensor or a workspace, aligned to a cache line if over 1 KiB.
class Memory {
 public:
  Memory() = default;
  /// It throws if there is not enough even without the idle workspaces.
  explicit Memory(std::size_t bytes);

  unsigned char* data() const { return static_cast<unsigned char*>(data_); }
  std::size_t size() const { return size_; }

 private:
  struct Release {
    void operator()(void* block) const { std::free(block); }
  };

  std::unique_ptr<void, Release> block_;
  void* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace kiln::cpu
