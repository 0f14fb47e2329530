#include "runtime/cpu/executable.h"

#include <array>

#include "generator/base/fail.h"
#include "generator/descriptor/state.h"
#include "generator/kernel_names.h"
#include "runtime/core/fault.h"
#include "runtime/core/stopwatch.h"
#include "runtime/cpu/workspaces.h"

namespace kiln::cpu {
namespace {

/// Only a launch that met a bad index needs an event at all.
class FaultedLaunch final : public detail::Completion {
 public:
  explicit FaultedLaunch(const FaultRecord& fault) : fault_(fault) {
    references = 1;
    verdict = Verdict::bad_index;
  }

  void wait() const override { detail::throw_fault(fault_); }
  bool done() const override { return true; }
  cl_event native() const noexcept override { return nullptr; }
  void recycle() noexcept override { delete this; }

 private:
  FaultRecord fault_;
};

Rounds by_stage(const Rounds& some, const Rounds& others) {
  Rounds all;
  std::ranges::merge(some, others, std::back_inserter(all), {}, &Round::stage, &Round::stage);
  return all;
}

std::vector<int> stages_of(const Rounds& rounds) {
  std::vector<int> stages;
  for (const std::shared_ptr<const Round>& round : rounds) {
    if (stages.empty() || stages.back() != round->stage) stages.push_back(round->stage);
  }
  return stages;
}

Scratch scratch_for(const Rounds& rounds, int threads) {
  std::int64_t bytes = 0;
  int slots = 1;
  std::int64_t shared_bytes = 0;
  for (const std::shared_ptr<const Round>& round : rounds) {
    shared_bytes = std::max(shared_bytes, round->shared_bytes);
    for (const std::unique_ptr<Job>& job : round->jobs) {
      bytes = std::max(bytes, job->scratch_bytes);
      if (round->is_parallel && job->scratch_bytes > 0) slots = threads;
    }
  }
  return {bytes, slots, shared_bytes};
}

class HostExecutable final : public detail::Executable {
 public:
  HostExecutable(std::shared_ptr<Session> session, const ir::Program& program, Rounds rounds)
      : session_(std::move(session)),
        rounds_(std::move(rounds)),
        buffers_(program.buffers),
        stages_(stages_of(rounds_)),
        scratch_(scratch_for(rounds_, session_->pool.size())),
        workspaces_(program.workspace_bytes.number(), scratch_.bytes()) {}

  std::size_t workspace_bytes(detail::SizeList /*sizes*/) override { return workspaces_.bytes(); }
  std::size_t launch_count(detail::SizeList /*sizes*/) override { return stages_.size(); }

  Event launch(List<Tensor> inputs, List<Tensor> outputs, detail::SizeList /*sizes*/,
               const RunOptions& options, bool /*wants_event*/) override {
    if (options.queue != nullptr) refuse("the CPU back end has no queues");
    for (const Event& event : options.after) await(event);
    return run(inputs, outputs, options.workspace, [](const Round& /*round*/) {});
  }

  std::vector<detail::LaunchContent> contents(const Descriptor& descriptor, detail::SizeList sizes) override {
    const ir::Program& program = state_of(descriptor).program();
    std::vector<detail::LaunchContent> stages;
    for (const int stage : stages_) {
      std::vector<ir::Region> regions;
      for (const std::vector<ir::Region>* all : {&program.regions, &program.checks, &program.algorithms})
        std::ranges::copy(regions_of_stage(*all, stage), std::back_inserter(regions));
      ir::Work work = ir::measure_work(regions, {descriptor.names(), sizes});
      stages.push_back({kernel_name(descriptor, work.origins, stages.size()), std::move(work)});
    }
    return stages;
  }

  std::vector<detail::LaunchTime> time(List<Tensor> inputs, List<Tensor> outputs, detail::SizeList /*sizes*/,
                                       const Tensor& workspace) override {
    std::vector<detail::LaunchTime> times;
    times.reserve(stages_.size());
    const detail::Stopwatch watch;
    run(inputs, outputs, &workspace, [&](const Round& round) {
      if (times.empty() || stages_[times.size() - 1] != round.stage)
        times.push_back({times.empty() ? 0 : times.back().end});
      times.back().end = watch.seconds() * 1e6;
    }).wait();
    return times;
  }

 private:
  template <typename AfterRound>
  Event run(List<Tensor> inputs, List<Tensor> outputs, const Tensor* given_workspace,
            const AfterRound& after_round) {
    const Workspaces::Loan workspace(workspaces_, given_workspace);
    Call call{inputs, outputs, buffers_.data(), workspace.data(), scratch_.at(workspace.scratch())};
    for (const std::shared_ptr<const Round>& round : rounds_) {
      round->is_parallel ? run_in_parallel(*round, call) : run_tasks(*round, 0, round->tasks, call);
      after_round(*round);
    }
    session_->counters.launches.fetch_add(stages_.size(), std::memory_order_relaxed);
    return call.has_fault ? report(call.fault) : Event();
  }

  [[gnu::cold]] Event report(const FaultRecord& fault) const {
    const std::lock_guard lock(session_->fault_mutex);
    if (!session_->sticky_fault) session_->sticky_fault = fault;
    return make_handle<Event>(new FaultedLaunch(fault));
  }

  void run_tasks(const Round& round, std::int64_t first, std::int64_t end, Call& call) const {
    for (const std::unique_ptr<Job>& job : round.jobs) {
      for (std::int64_t task = std::max<std::int64_t>(first, 0); task < std::min(end, job->tasks); ++task)
        job->run(task, call);
      first -= job->tasks;
      end -= job->tasks;
    }
    if (round.streams) session_->kernels.fence();
  }

  // Not inlined, so that small ops do not pay for its frame.
  [[gnu::noinline]] void run_in_parallel(const Round& round, Call& call) const {
    alignas(64) std::array<Byte, partial_bytes> partials;
    call.partials = partials.data();
    // Many batches a thread let the others make up for one that starts late or runs slowly.
    const std::int64_t batch = ceil_div(round.tasks, 32LL * session_->pool.size());
    const auto run_batch = [&](std::size_t number) {
      const std::int64_t first = static_cast<std::int64_t>(number) * batch;
      run_tasks(round, first, first + batch, call);
    };
    session_->pool.run(ceil_div(round.tasks, batch), std::cref(run_batch));
    for (const std::unique_ptr<Job>& job : round.jobs) job->finish(call);
    call.partials = nullptr;
  }

  std::shared_ptr<Session> session_;
  Rounds rounds_;
  std::vector<ir::Buffer> buffers_;
  std::vector<int> stages_;
  Scratch scratch_;
  Workspaces workspaces_;
};

}  // namespace

void await(const Event& event) {
  try {
    event.wait();
  } catch (const IndexError&) {
    // That belongs to the earlier launch, which has run to its end and reports it by itself.
  }
}

std::unique_ptr<detail::Executable> make_executable(std::shared_ptr<Session> session,
                                                    const ir::Program& program, bool always_streams,
                                                    const Rounds& planned) {
  const Rounds own = plan_rounds(program, session->kernels, session->pool.size(), always_streams);
  return std::make_unique<HostExecutable>(std::move(session), program, by_stage(own, planned));
}

}  // namespace kiln::cpu
