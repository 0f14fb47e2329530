// Calls of a driver's compiler on several threads.
#pragma once

#include <cstddef>
#include <functional>

namespace kiln::opencl {

/// Calls `task` for each number below `count`, on at most `threads` threads. After an exception no further
/// task starts, and it is thrown when the others have ended. If the tasks run on threads of their own, the
/// calling thread calls `while_waiting` now and then.
void run_side_by_side(std::size_t count, int threads, const std::function<void(std::size_t)>& task,
                      const std::function<void()>& while_waiting = {});

}  // namespace kiln::opencl
