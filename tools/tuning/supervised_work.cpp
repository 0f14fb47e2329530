#include "tools/tuning/supervised_work.h"

#include "generator/base/fail.h"
#include "tools/common/device_json.h"
#include "tools/deploy/chosen_device.h"
#include "tools/tuning/supervision.h"

namespace kiln::tools {

void SupervisedWork::supervise(const RuntimeOptions& options, std::string_view purpose, double timeout) {
  const tuning::Step opening = "opening";
  const auto run_child = [&](const tuning::Supervisor& supervisor) {
    std::optional<tuning::TrialCompiler> compiler;
    RuntimeOptions watched = tuning::without_caches(options);
    // A whole model compiles for minutes, and has not hung while its kernels keep coming.
    watched.on_progress = [&](const CompileProgress& /*progress*/) { supervisor.report(nullptr); };
    supervisor.attempt(opening, [&] {
      const Runtime runtime = open_for_deployment(watched, purpose);
      if (runtime.native_queue() == nullptr)
        refuse("the CPU back end has no kernels to {}; choose an OpenCL device", purpose);
      compiler.emplace(runtime);
    });
    supervisor.report({{"device", compiler.value().runtime().device()}});
    work(compiler.value(), supervisor);
  };
  const auto on_report = [&](const tuning::Report& report) {
    if (!report.contains("device")) return take_report(report);
    device_ = report["device"];
  };
  while (!is_done()) {
    const std::optional<tuning::TrialFailure> failure = run_supervised(timeout, run_child, on_report);
    if (failure && (failure->step == opening || !blame(*failure)))
      fail(ErrorCode::device, "cannot open the device: {}", failure->reason);
  }
}

}  // namespace kiln::tools
