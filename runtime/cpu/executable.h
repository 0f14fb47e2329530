#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "generator/schedule/launch.h"
#include "runtime/core/backend.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/rounds.h"
#include "runtime/cpu/thread_pool.h"

namespace kiln::cpu {

/// What a runtime shares with its plans.
struct Session {
  explicit Session(const RuntimeOptions& options) : kernels(choose_kernels()), pool(options) {}

  const Kernels& kernels;
  ThreadPool pool;
  detail::AtomicCounters counters{};
  std::mutex fault_mutex;
  std::optional<FaultRecord> sticky_fault;
};

/// Waits for an earlier launch, whether or not it met a bad index.
void await(const Event& event);

/// Its launches have ended by the time they return. `planned` has the regions that the program leaves out.
std::unique_ptr<detail::Executable> make_executable(std::shared_ptr<Session> session,
                                                    const ir::Program& program, bool always_streams,
                                                    const Rounds& planned = {});

}  // namespace kiln::cpu
