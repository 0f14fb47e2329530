#pragma once

#include <condition_variable>
#include <future>
#include <map>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "runtime/plans/build.h"
#include "runtime/plans/manifest_recorder.h"
#include "runtime/plans/plan_memo.h"
#include "runtime/process/exit_hook.h"

namespace kiln::detail {

/// Makes each plan once, however many threads ask. A caller who waits does the work itself, and the rest is
/// done in batches by one thread, as drivers hardly overlap compiles within a process.
class CompileService {
 public:
  CompileService(Backend& backend, PlanMemo& plans, const RuntimeOptions& options);
  CompileService(const CompileService&) = delete;
  CompileService& operator=(const CompileService&) = delete;
  ~CompileService() { stop(); }

  Plan compile_now(const Descriptor& descriptor);
  /// Asking again for an op that still waits can raise its priority.
  std::vector<std::shared_future<Plan>> submit(List<Descriptor> descriptors, Priority priority);

 private:
  /// Higher priorities sort first, and then earlier requests.
  using Rank = std::pair<int, std::uint64_t>;
  struct Request {
    std::shared_future<Plan> plan;
    std::shared_ptr<Build> build;  ///< Null if the plan is there, or someone is making it.
  };

  // These need the mutex.
  /// Takes the op out of the queue if it is there.
  Request request(const Descriptor& descriptor);
  Request take(std::map<Rank, Request>::iterator place);

  void serve();
  /// Waits for the programs that are in the driver, and cancels the rest and all that is submitted later.
  void stop();

  Backend& backend_;
  PlanMemo& plans_;
  ManifestRecorder recorder_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::map<Rank, Request> queue_;
  std::unordered_map<std::string_view, Rank> ranks_;
  std::uint64_t requests_ = 0;
  std::atomic<bool> is_ending_ = false;
  std::thread thread_;
  std::once_flag is_stopped_;
  ExitHook exit_hook_{[this] { stop(); }};
};

}  // namespace kiln::detail
