#include "runtime/opencl/side_by_side.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "runtime/process/exit_hook.h"

namespace kiln::opencl {

void run_side_by_side(std::size_t count, int threads, const std::function<void(std::size_t)>& task,
                      const std::function<void()>& while_waiting) {
  std::atomic<std::size_t> next = 0;
  const auto or_stop = [&](const auto& action) {
    try {
      action();
    } catch (...) {
      next = count;
      throw;
    }
  };
  const auto take_tasks = [&] {
    for (std::size_t number = next++; number < count; number = next++) task(number);
  };
  const auto help = [&] {
    const detail::CompileScope compiling(detail::CompileScope::helper);
    or_stop(take_tasks);
  };
  // Destroying one of these waits for its thread.
  std::vector<std::future<void>> helpers;
  const std::size_t wanted = std::min<std::size_t>(count, threads);
  try {
    while (wanted > 1 && helpers.size() < wanted) helpers.push_back(std::async(std::launch::async, help));
  } catch (const std::system_error&) {
    // The threads that have started can do all the work.
  }
  if (helpers.empty()) return take_tasks();
  for (std::future<void>& helper : helpers) {
    while (while_waiting && helper.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout)
      or_stop(while_waiting);
    helper.get();
  }
}

}  // namespace kiln::opencl
