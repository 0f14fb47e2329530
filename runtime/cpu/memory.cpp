#include "runtime/cpu/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdlib>

#include "generator/base/fail.h"
#include "runtime/cpu/workspaces.h"

namespace kiln::cpu {

std::uint64_t memory_bytes() {
  static const auto bytes = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return bytes;
}

Memory::Memory(std::size_t bytes) : size_(bytes) {
  if (bytes == 0) return;
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  const bool is_large = bytes >= 2 * huge_page;
  const std::size_t alignment = is_large ? huge_page : bytes > 1024 ? 64 : alignof(std::max_align_t);
  // glibc's aligned allocation gives away the ends of its block. Once small objects live there, the freed
  // block is too short for the next request, and the heap grows without bound.
  std::size_t room = bytes + alignment - alignof(std::max_align_t);
  const auto allocates = [&] {
    block_.reset(std::malloc(room));
    return block_ != nullptr;
  };
  if (bytes > memory_bytes() || !(allocates() || (Workspaces::free_idle() && allocates()))) {
    fail(ErrorCode::device, "cannot allocate {} bytes: the machine has {}", bytes, memory_bytes());
  }
  data_ = block_.get();
  std::align(alignment, bytes, data_, room);
#ifdef MADV_HUGEPAGE
  // Scattered reads of a large table otherwise miss the address cache at every row.
  if (is_large) madvise(data_, bytes, MADV_HUGEPAGE);
#endif
}

}  // namespace kiln::cpu
