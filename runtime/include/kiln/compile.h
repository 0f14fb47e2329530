// Compiling in the background, and watching it.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>

#include <kiln/descriptor.h>
#include <kiln/plan.h>

namespace kiln {

/// Of the ops that wait to be compiled, those of a higher priority go first. An op of more than 16 kernels is
/// compiled as several programs on all cores, but on only one at `background`.
enum class Priority { background, normal, urgent };

/// A plan that may still be compiling. Copies share it; threads may too. It may outlive its Runtime.
class KILN_API PlanFuture {
 public:
  /// Waits, and throws what compiling threw. If the runtime went before the op was compiled, that is an Error
  /// with the code `cancelled`.
  Plan get() const;
  /// Each returns whether get would return or throw at once.
  bool ready() const { return wait_for({}); }
  bool wait_for(std::chrono::nanoseconds timeout) const;

 private:
  friend detail::Access;
  explicit PlanFuture(std::shared_ptr<const detail::FutureState> state) noexcept : state_(std::move(state)) {}

  std::shared_ptr<const detail::FutureState> state_;
};

/// What became of one op that the runtime did not have in memory.
struct LogEntry {
  enum class Kind {
    cache_hit,
    bundle_hit,
    miss,  ///< No plan is stored. Next comes `compiled`, or a hit if the same code is stored for another op.
    compiled,
    remote_hit,
  };

  Kind kind;
  Descriptor descriptor;
  std::size_t kernels = 0;
  /// For ops that were compiled together, an equal share.
  double seconds = 0;
  /// Whether the runtime's own thread did it, and not a caller.
  bool in_background = false;
};

/// How far the driver has come with one compile: of a single op, or of several that go together.
struct CompileProgress {
  /// In kernels. It starts at 0, may skip numbers, and reaches `total` unless the compile fails or is
  /// abandoned.
  std::size_t done = 0;
  std::size_t total = 0;
  bool in_background = false;
};

}  // namespace kiln
