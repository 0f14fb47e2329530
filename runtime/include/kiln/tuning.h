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
  /// For all the ops together. Zero gives each 10 seconds. An op that has begun may pass it.
  std::chrono::duration<double> budget = {};
  /// The values at which to time named extents.
  Sizes sizes = {};
  /// Whether to search again where an earlier search has finished.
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
    failed,      ///< The default kernel is wrong, cannot run or cannot be checked. `error` says why.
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
  std::string error = {};
};

/// Searches schedules for the ops on the runtime's device, and pins the best in its cache. It blocks, and
/// gives a result for each op. Plans that the runtime has already made keep their kernels.
///
/// Candidates run in this process, in a context of their own. If one crashes the driver, the next call leaves
/// it out. Refuses the CPU back end, a runtime with no cache to write to, and sizes that are missing or
/// unknown.
KILN_API std::vector<TuneResult> tune(const Runtime& runtime, List<Descriptor> descriptors,
                                      const TuneOptions& options = {});

}  // namespace kiln
