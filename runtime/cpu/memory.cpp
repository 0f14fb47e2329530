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

void* allocate_memory(std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  const bool is_large = bytes >= 2 * huge_page;
  // Asking for a whole line goes past the allocator's quick path, which costs more than a small op does.
  const std::size_t alignment = is_large ? huge_page : bytes > 1024 ? 64 : alignof(std::max_align_t);
  void* memory = nullptr;
  const auto allocates = [&] { return bytes == 0 || posix_memalign(&memory, alignment, bytes) == 0; };
  if (bytes > memory_bytes() || !(allocates() || (Workspaces::free_idle() && allocates()))) {
    fail(ErrorCode::device, "cannot allocate {} bytes: the machine has {}", bytes, memory_bytes());
  }
#ifdef MADV_HUGEPAGE
  // Scattered reads of a large table otherwise miss the address cache at every row.
  if (is_large) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

}  // namespace kiln::cpu
