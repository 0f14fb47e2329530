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

Workspaces::Workspaces(std::size_t bytes) : bytes_(bytes) {
  // The pool grows now, so that a run need not allocate. Pages take no memory until a run touches them.
  const Loan trial(*this, nullptr);
}

void Workspaces::Loan::borrow(std::size_t bytes, const Tensor* given) {
  if (given != nullptr) {
    data_ = static_cast<Byte*>(view_of(*given).storage.host) + view_of(*given).offset;
    return;
  }
  const Memory& block = loan_.borrow(
      bytes, [](const Memory& /*any*/) { return true; }, [](std::size_t size) { return Memory(size); });
  data_ = block.data();
#ifdef __SANITIZE_ADDRESS__
  // A block may be larger than the workspace, which would hide an overrun.
  ASAN_UNPOISON_MEMORY_REGION(data_, bytes);
  ASAN_POISON_MEMORY_REGION(data_ + bytes, std::min<std::size_t>(block.size() - bytes, 4096));
#endif
}

}  // namespace kiln::cpu
