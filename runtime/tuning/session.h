// Tuning a list of ops within one budget.
#pragma once

#include <optional>

#include <kiln/tuning.h>

#include "runtime/caching/disk_cache.h"
#include "runtime/core/stopwatch.h"
#include "runtime/tuning/search.h"

namespace kiln::tuning {

struct TuningTask {
  Descriptor descriptor;
  Sizes sizes;  ///< A value for each of its named extents.
  std::optional<Example> example = {};
};

/// `work` changes nothing here, and only reports its progress. The caller passes each report to `take_report`
/// and each failure to `blame`, and calls `work` again until all is done. So `work` may run in another
/// process.
class Session {
 public:
  using OnResult = std::function<void(std::size_t task, const TuneResult&)>;

  /// Takes resolved options. `budget` is in seconds, and 0 chooses.
  Session(const std::vector<TuningTask>& tasks, RuntimeOptions options, double budget, bool again,
          OnResult on_result);

  void work(TrialCompiler& compiler, const Supervisor& supervisor) const;
  void take_report(const Report& report);
  /// Returns false if no op was under way. After 16 crashes or hangs, an op keeps its best so far.
  bool blame(const TrialFailure& failure);

  std::size_t ops_left() const;
  /// Null between ops.
  const Descriptor* current_op() const { return current_ ? &ops_[*current_].task.descriptor : nullptr; }
  /// It grows by the time that was spent waiting for candidates that hang.
  double budget() const { return budget_; }
  double seconds() const { return watch_.seconds(); }

 private:
  struct Progress {
    TuningTask task;
    SearchState search = {};
    std::optional<double> deadline = {};  ///< Set once its search has begun.
    int failures = 0;
    bool is_done = false;
  };

  TuneResult tune_op(std::size_t number, TrialCompiler& compiler, const Supervisor& supervisor,
                     detail::DiskCache& disk);
  void finish(std::size_t number, TuneResult result);

  std::vector<Progress> ops_;
  RuntimeOptions options_;
  double budget_;
  bool again_;
  OnResult on_result_;
  detail::Stopwatch watch_;
  std::optional<std::size_t> current_;
  bool has_searched_ = false;
};

}  // namespace kiln::tuning
