#include "runtime/cpu/workspaces.h"

#include <pthread.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#include "runtime/core/tensor_view.h"

namespace kiln::cpu {

Workspaces::Pool& Workspaces::shared_pool() {
  // It is never destroyed, as static objects may hold plans.
  static Pool* const pool = [] {
    const auto unlock = [] { shared_pool().mutex().unlock(); };
    pthread_atfork([] { shared_pool().mutex().lock(); }, unlock, unlock);
    return new Pool;
  }();
  return *pool;
}

Workspaces::Workspaces(std::size_t bytes, std::size_t scratch_bytes)
    : bytes_(bytes), scratch_bytes_(scratch_bytes) {
  // The pool grows now, so that a run need not allocate. Pages take no memory until a run touches them.
  const Loan trial(*this, nullptr);
}

void Workspaces::Loan::borrow(const Workspaces& owner, const Tensor* given) {
  const bool is_given = given != nullptr && owner.bytes_ > 0;
  if (is_given) data_ = static_cast<Byte*>(view_of(*given).storage.host) + view_of(*given).offset;
  const std::size_t bytes = owner.scratch_bytes_ + (is_given ? 0 : owner.bytes_);
  if (bytes == 0) return;
  const Memory& block = loan_.borrow(
      bytes, [](const Memory& /*any*/) { return true; }, [](std::size_t size) { return Memory(size); });
  scratch_ = block.data();
  if (!is_given) data_ = scratch_ + owner.scratch_bytes_;
#ifdef __SANITIZE_ADDRESS__
  // A block may be larger than the workspace, which would hide an overrun.
  ASAN_UNPOISON_MEMORY_REGION(scratch_, bytes);
  ASAN_POISON_MEMORY_REGION(scratch_ + bytes, std::min<std::size_t>(block.size() - bytes, 4096));
#endif
}

}  // namespace kiln::cpu
