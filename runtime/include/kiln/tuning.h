// Searching for faster kernels from inside an application, as `kiln tune` does.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <kiln/descriptor.h>
#include <kiln/list.h>
#include <kiln/runtime.h>

namespace kiln {

struct TuneOptions {
  /// For all the ops together. Zero gives each 10 seconds. An op that has begun always tries 4 candidates,
  /// which may pass it, and ops that have not begun by then are skipped. A later call takes those first, and
  /// then the ones that were cut short.
  std::chrono::duration<double> budget = {};
  /// The values at which to time named extents. A winner serves all sizes, so it is also checked at small
  /// ones, and may not be 5% slower than the default at a distant one. A form that Kiln has recorded needs
  /// none: it takes the largest of the other ops that it serves, or else a moderate shape.
  Sizes sizes = {};
  /// Whether to search again where an earlier search has finished, for the op or for an equal region of
  /// another. An earlier winner is always the first candidate.
  bool again = false;
  /// Asked on the calling thread between compiles and launches. If it says so, `tune` throws an Error with
  /// the code `cancelled`, and the ops that it has finished stay tuned.
  std::function<bool()> is_cancelled = {};
};

struct TuneResult {
  enum class Status {
    tuned,       ///< A winner is stored.
    by_default,  ///< Nothing beat the default beyond noise, so that is stored.
    kept,        ///< Its search had finished before.
    skipped,     ///< The budget ran out before its turn.
    failed,      ///< The default kernel is wrong, cannot run or cannot be checked. Nothing is stored.
  };

  double gain() const { return us > 0 ? default_us / us : 1; }

  Status status = Status::skipped;
  /// The microseconds of a call, under the default schedule and under the stored one.
  double default_us = 0;
  double us = 0;
  std::string schedule = {};  ///< Empty for the default.
  bool is_finished = false;   ///< The search ran out of candidates, not of time.
  std::size_t candidates = 0;
  /// The schedules that were wrong or failed, each with the reason.
  std::map<std::string, std::string> rejected = {};
  std::string error = {};  ///< Why it failed.
};

/// Searches schedules for the ops on the runtime's device, and pins the best in its cache. It gives a result
/// for each op. It blocks and allocates each op's tensors on the device and the host, so give it a thread of
/// its own while the device is idle. Plans that a runtime has already made keep their kernels, so tune first,
/// or make a new runtime afterwards. Ops that are compiled later take the schedules of equal regions.
///
/// It starts no process. Candidates run in an OpenCL context of their own, and a wrong one is only rejected.
/// One that crashes the driver ends the process, and one that hangs blocks the call. Each leaves a mark
/// beside the cache, so later calls leave it out after two such ends at most.
///
/// It refuses the CPU back end, a runtime with no cache to write to, and sizes that are missing or unknown.
KILN_API std::vector<TuneResult> tune(const Runtime& runtime, List<Descriptor> descriptors,
                                      const TuneOptions& options = {});

}  // namespace kiln
