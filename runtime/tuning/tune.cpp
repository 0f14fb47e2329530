// Tuning in the application's own process.
#include <deque>

#include <kiln/tuning.h>

#include "cache/crash_marks.h"
#include "cache/digest.h"
#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "runtime/core/runtime_state.h"
#include "runtime/tuning/session.h"
#include "runtime/tuning/sizes.h"

namespace kiln {
namespace tuning {
namespace {

/// Nothing inside a process survives a driver's crash. So each attempt leaves a crash mark beside the cache,
/// and the next process leaves out the candidate that has one. It ends the work by throwing a TrialFailure.
class InProcessSupervisor final : public Supervisor {
 public:
  InProcessSupervisor(Session& session, std::filesystem::path marks_file,
                      const std::function<bool()>& is_cancelled)
      : session_(session), marks_file_(std::move(marks_file)), is_cancelled_(is_cancelled) {}

  void report(const Report& progress) const override { session_.take_report(progress); }

  void attempt(const Step& step, const std::function<void()>& action) const override {
    if (is_cancelled_ && is_cancelled_()) fail(ErrorCode::cancelled, "tuning was cancelled");
    std::deque<cache::CrashMarks> marks;
    for (const Step& candidate : step) {
      const std::string name = candidate;
      // The default kernel cannot be left out. A batch's marks differ from those of a lone candidate, as they
      // only mean that each must be tried alone.
      if (name.empty()) continue;
      marks.emplace_back(marks_file_, cache::digest({session_.current_op()->json(), name,
                                                     step.size() > 1 ? "batch" : "alone"}));
      if (marks.back().has_crashed()) give_up(step, "an earlier process died while trying it");
      marks.back().mark();
    }
    try {
      action();
    } catch (const Error& error) {
      if (error.code() == ErrorCode::device) give_up(step, error.what());
      throw;
    }
  }

  // NOLINTNEXTLINE(bugprone-std-exception-baseclass): no handler of errors on the way may catch it.
  void give_up(const Step& step, const std::string& reason) const override {
    throw TrialFailure{step, reason};
  }

 private:
  Session& session_;
  std::filesystem::path marks_file_;
  const std::function<bool()>& is_cancelled_;
};

std::vector<TuningTask> tasks_for(const std::vector<Descriptor>& descriptors, const Sizes& given) {
  std::vector<TuningTask> tasks;
  Sizes unused = given;
  for (const Descriptor& descriptor : descriptors) {
    with_context(fmt::format("op {} ({})", tasks.size(), descriptor.type()), [&] {
      Sizes sizes;
      for (const std::string& name : descriptor.names()) {
        unused.erase(name);
        if (given.contains(name)) {
          sizes[name] = given.at(name);
        } else if (!has_anonymous_names(descriptor)) {
          refuse("the sizes need a value for \"{}\"", excerpt(name));
        }
      }
      sizes = sample_sizes(descriptor, descriptors, sizes);
      descriptor.bind(sizes);
      tasks.push_back({descriptor, sizes});
    });
  }
  if (!unused.empty()) refuse("no op has an extent named \"{}\"", excerpt(unused.begin()->first));
  return tasks;
}

/// A bad candidate can ruin its context, so it gets none of the application's. Only a device that Kiln cannot
/// open by its id, such as a sub-device, has to share.
Runtime open_beside(const Runtime& runtime) {
  RuntimeOptions options = without_caches(state_of(runtime).settings);
  options.device = runtime.device().id;
  return options.device == "opencl" ? Runtime(runtime.native_queue(), options) : Runtime(options);
}

}  // namespace
}  // namespace tuning

std::vector<TuneResult> tune(const Runtime& runtime, List<Descriptor> descriptors,
                             const TuneOptions& options) {
  const RuntimeOptions& settings = state_of(runtime).settings;
  if (!state_of(runtime).backend->compiles())
    refuse("the CPU back end has no kernels to tune; choose an OpenCL device");
  if (!(options.budget.count() >= 0 && options.budget.count() <= 1e9))
    refuse("the budget must be from 0 to 1e9 seconds");
  const std::shared_ptr<cache::Store> store = detail::CacheLayers(settings).store;
  if (!store) refuse("tuning needs a cache to write its results to, and this runtime has none");

  std::vector<TuneResult> results(descriptors.size());
  tuning::Session session(tuning::tasks_for({descriptors.begin(), descriptors.end()}, options.sizes),
                          settings, options.budget.count(), options.again,
                          [&](std::size_t task, const TuneResult& result) { results[task] = result; });
  const tuning::InProcessSupervisor supervisor(session, store->lease_file(), options.is_cancelled);
  while (session.ops_left() > 0) {
    tuning::TrialCompiler compiler(tuning::open_beside(runtime));
    try {
      session.work(compiler, supervisor);
    } catch (const tuning::TrialFailure& failure) {
      session.blame(failure);
    }
  }
  return results;
}

}  // namespace kiln
