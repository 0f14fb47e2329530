#pragma once

#include <atomic>
#include <memory>
#include <utility>

namespace kiln::detail {

/// Tells whether the process has forked since this was made. A forked child has neither Kiln's threads nor
/// the driver's, and would hang without them.
class ForkGuard {
 public:
  ForkGuard();

  bool is_in_child() const noexcept { return forks_ != forks_so_far.load(std::memory_order_relaxed); }
  void check() const {
    if (is_in_child()) refuse_child();
  }

 private:
  [[noreturn]] static void refuse_child();

  static inline std::atomic<unsigned> forks_so_far = 0;
  unsigned forks_;
};

/// As make_shared, but a forked child never destroys the object, as its destructor might wait for threads.
template <typename Object, typename... Args>
std::shared_ptr<Object> make_shared_until_fork(Args&&... args) {
  return {new Object(std::forward<Args>(args)...), [process = ForkGuard()](Object* object) {
            if (!process.is_in_child()) delete object;
          }};
}

/// An owning pointer that throws when a forked child follows it.
template <typename Object>
class ProcessBound {
 public:
  explicit ProcessBound(std::unique_ptr<Object> object) : object_(std::move(object)) {}

  Object& operator*() const {
    process_.check();
    return *object_;
  }
  Object* operator->() const { return &**this; }
  /// For data that is safe to read in a child too.
  Object& unchecked() const noexcept { return *object_; }

 private:
  std::unique_ptr<Object> object_;
  ForkGuard process_;
};

}  // namespace kiln::detail
