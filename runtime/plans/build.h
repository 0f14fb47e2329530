// Turning many descriptors into executables, a batch at a time.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <vector>

#include "runtime/core/backend.h"

namespace kiln::cache {
struct CachedProgram;
}  // namespace kiln::cache

namespace kiln::detail {

enum class Goal {
  run,    ///< An executable.
  store,  ///< Only an entry in the cache, with no device memory.
  pin,    ///< As store, and safe from eviction.
};

struct Build {
  Descriptor descriptor;
  /// Called once, with an error or else with what the goal asks for. It must not throw.
  std::function<void(std::unique_ptr<Executable>, std::exception_ptr)> on_done;
  Goal goal = Goal::run;
  Tuning tuning = {};
  /// Whether the runtime's own thread does it, and not a caller.
  bool in_background = false;
  /// If false, even a large op is compiled on one thread.
  bool takes_all_cores = true;

  /// Set by a batch that puts the build off: whether someone else is still compiling the same.
  std::function<bool()> is_held_up = {};
  int times_put_off = 0;
  /// Cleared once the remote has been asked.
  bool asks_remote = true;
  /// If false, a build that finds no stored plan ends with the code `not_cached`.
  bool generates = true;
  /// Whether a remote that lacks the plan may be asked to compile it.
  bool remote_compiles = true;
  /// If set, it gets the plan and its binary, and a cache that does not take them is no error.
  cache::CachedProgram* copy = nullptr;
};

/// Ops that one thread compiles together.
class Batch {
 public:
  Batch() = default;
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  virtual ~Batch() = default;

  /// Ends the build if it needs no compile, and otherwise keeps it. Returns false to put it off.
  virtual bool add(const std::shared_ptr<Build>& build) = 0;
  /// How many builds it keeps.
  virtual std::size_t size() const = 0;
  virtual bool is_full() const = 0;
  /// Asks the remote for all those that wait for it, ends what it has, and gives the others back.
  virtual std::vector<std::shared_ptr<Build>> fetch(const std::function<bool()>& /*is_cancelled*/) {
    return {};
  }
  /// Ends the rest. Only a large op is abandoned half-way.
  virtual void compile(const std::function<bool()>& is_cancelled) = 0;
};

/// Each op of a batch costs the whole program's load.
inline constexpr std::size_t default_batch_size = 12;

struct BuildSource {
  /// Null if there is nothing now, or nothing that belongs in the batch so far.
  std::function<std::shared_ptr<Build>(bool starts_batch)> next;
  std::size_t batch_size = default_batch_size;
  /// Makes builds that wait for others or for a remote, and those of large ops, end with an error.
  std::function<bool()> is_cancelled = {};
};

/// Returns when the source has run dry and all its builds have ended. Builds whose lease someone else holds
/// are put off until the others are done. A blocking call, the runtime's own thread and each worker of `kiln
/// prewarm` all run this one loop.
void run_builds(Backend& backend, const BuildSource& source);
void run_build(Backend& backend, std::shared_ptr<Build> build);

std::exception_ptr cancellation();

}  // namespace kiln::detail
