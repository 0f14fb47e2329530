// `exit` destroys its caller's thread-local objects, and then runs the handlers of static objects and of
// `atexit`, the latest first. On the main thread, a thread-local object therefore comes before them all. For
// any other thread, Kiln's handler must be the latest, although a compiler makes static objects as it works.
// So a thread registers that handler again and again during a compile. Only an exit between one of the
// driver's registrations and the next renewal can still destroy an object under a compile.
#include "runtime/process/exit_hook.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <set>
#include <thread>

namespace kiln::detail {
namespace {

using ExitClock = std::chrono::steady_clock;

void before_exit();

/// The threads that compile, and the one that renews the handler for them.
class Compiles {
 public:
  void begin(bool is_helper) {
    std::unique_lock lock(mutex_);
    // The exit has already waited for compiles. It gets time to end the process, but no more than that,
    // as a static object's destructor may be waiting for this thread. A nested scope is not held.
    const std::thread::id own = std::this_thread::get_id();
    while (!is_helper && is_exiting() && exiting_thread_ != own && !threads_.contains(own) &&
           ExitClock::now() < held_until_)
      changed_.wait_until(lock, ExitClock::time_point(held_until_));
    if (!is_exiting() && !renewer_.joinable()) renewer_ = std::thread([this] { keep_renewing(); });
    threads_.insert(own);
    changed_.notify_all();
  }

  void end() {
    const std::lock_guard lock(mutex_);
    if (const auto own = threads_.find(std::this_thread::get_id()); own != threads_.end())
      threads_.erase(own);
    if (is_exiting()) changed_.notify_all();
  }

  void await_others() {
    std::unique_lock lock(mutex_);
    if (is_exiting()) return;
    exiting_thread_ = std::this_thread::get_id();
    // A compile that is stuck must not keep the process alive.
    held_until_ = ExitClock::now() + std::chrono::seconds(30);
    changed_.notify_all();
    changed_.wait_until(lock, held_until_,
                        [&] { return threads_.size() == threads_.count(exiting_thread_); });
    held_until_ = ExitClock::now() + std::chrono::seconds(5);
    changed_.notify_all();
    lock.unlock();
    if (renewer_.joinable()) renewer_.join();
  }

  /// A fork holds this, or else the child could find the C library's list of handlers locked for good.
  std::mutex& mutex() { return mutex_; }

 private:
  bool is_exiting() const { return exiting_thread_ != std::thread::id(); }

  void keep_renewing() {
    // Each renewal takes 32 bytes for good. Nearly all static objects are made in the first compile, so
    // the pause doubles now and then, and the memory grows only with the logarithm of the time.
    constexpr std::size_t renewals_a_doubling = 8192;
    std::chrono::microseconds pause(100);
    std::unique_lock lock(mutex_);
    for (std::size_t renewals = 1;; ++renewals) {
      changed_.wait(lock, [this] { return is_exiting() || !threads_.empty(); });
      if (changed_.wait_for(lock, pause, [this] { return is_exiting(); })) return;
      std::atexit(before_exit);
      if (renewals % renewals_a_doubling == 0) pause *= 2;
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::multiset<std::thread::id> threads_;
  std::thread renewer_;
  std::thread::id exiting_thread_;
  /// During an exit, other threads start no compile before this.
  ExitClock::time_point held_until_;
};

struct ExitState {
  std::mutex mutex;
  std::set<const std::function<void()>*> actions;
  Compiles compiles;
};

/// It is never destroyed, as hooks may outlive static objects. A forked child starts afresh.
ExitState& exit_state() {
  static auto* state = new ExitState;
  [[maybe_unused]] static const int once =
      pthread_atfork([] { state->compiles.mutex().lock(); }, [] { state->compiles.mutex().unlock(); },
                     [] { state = new ExitState; });
  return *state;
}

void before_exit() {
  ExitState& state = exit_state();
  std::unique_lock lock(state.mutex);
  for (const std::function<void()>* action : state.actions) (*action)();
  lock.unlock();
  state.compiles.await_others();
}

struct MainThreadEnd {
  ~MainThreadEnd() { before_exit(); }
};

bool watch_main_thread() {
  if (syscall(SYS_gettid) != getpid()) return false;
  thread_local const MainThreadEnd end;
  return true;
}

[[maybe_unused]] const bool is_main_thread_watched = watch_main_thread();

}  // namespace

ExitHook::ExitHook(std::function<void()> action) : action_(std::move(action)) {
  // Another thread may have loaded the library.
  watch_main_thread();
  [[maybe_unused]] static const int once = std::atexit(before_exit);
  const std::lock_guard lock(exit_state().mutex);
  exit_state().actions.insert(&action_);
}

ExitHook::~ExitHook() {
  const std::lock_guard lock(exit_state().mutex);
  exit_state().actions.erase(&action_);
}

CompileScope::CompileScope(Role role) {
  exit_state().compiles.begin(role == helper);
}

CompileScope::~CompileScope() {
  exit_state().compiles.end();
}

}  // namespace kiln::detail
