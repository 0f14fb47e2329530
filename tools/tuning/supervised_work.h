#pragma once

#include "runtime/tuning/supervisor.h"
#include "runtime/tuning/trial_compiler.h"

namespace kiln::tools {

/// Work on a device in a child process, which is replaced whenever it dies. The child works on its own copy
/// of this object, and reports to the parent what the next child must know.
class SupervisedWork {
 public:
  SupervisedWork(const SupervisedWork&) = delete;
  SupervisedWork& operator=(const SupervisedWork&) = delete;

 protected:
  SupervisedWork() = default;
  ~SupervisedWork() = default;

  /// Returns once the work is done. It takes resolved options. `purpose` is a verb, for the error if they
  /// choose no OpenCL device, and `timeout` is as for run_supervised.
  void supervise(const RuntimeOptions& options, std::string_view purpose, double timeout);
  /// Empty until a child has opened it.
  const DeviceInfo& device() const { return device_; }

 private:
  virtual bool is_done() const = 0;
  /// Runs in the child.
  virtual void work(tuning::TrialCompiler& compiler, const tuning::Supervisor& supervisor) = 0;
  virtual void take_report(const tuning::Report& report) = 0;
  /// Returns false if no piece of the work was under way.
  virtual bool blame(const tuning::TrialFailure& failure) = 0;

  DeviceInfo device_;
};

}  // namespace kiln::tools
