#include "tools/deploy/workers.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include <nlohmann/json.hpp>

#include "generator/base/fail.h"
#include "runtime/core/runtime_state.h"
#include "runtime/process/cores.h"
#include "tools/common/child_messages.h"
#include "tools/common/device_json.h"
#include "tools/deploy/chosen_device.h"

namespace kiln::tools {
namespace {

std::size_t parts_of(std::size_t whole, std::size_t part) {
  return (whole + part - 1) / part;
}

/// A GPU's driver makes contexts one after another, each in the time of about two compiles. So j workers take
/// 2j + items / j, which is least at this square root. Each context also takes device memory, hence the
/// limit.
std::size_t default_jobs(std::size_t items) {
  const auto root = static_cast<int>(std::sqrt(static_cast<double>(items) / 2));
  return std::clamp(root, 1, std::min(available_cores(), 8));
}

/// A counter that forked processes share.
class SharedCounter {
 public:
  SharedCounter() {
    void* memory = mmap(nullptr, sizeof *value_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();  // NOLINT(performance-no-int-to-ptr)
    value_ = new (memory) std::atomic<std::size_t>(0);
  }
  SharedCounter(const SharedCounter&) = delete;
  SharedCounter& operator=(const SharedCounter&) = delete;
  ~SharedCounter() { munmap(value_, sizeof *value_); }

  std::size_t next() const { return (*value_)++; }

 private:
  std::atomic<std::size_t>* value_ = nullptr;
};

std::string message_of(const std::exception_ptr& error) {
  try {
    if (error) std::rethrow_exception(error);
  } catch (const std::exception& caught) {
    return caught.what();
  }
  return "";
}

class WorkerPool {
 public:
  WorkerPool(const std::vector<WorkItem>& items, const WorkSettings& settings)
      : items_(items), settings_(settings), deaths_(items.size()), is_done_(items.size()) {}

  WorkSummary run() {
    const std::size_t jobs = settings_.jobs != 0 ? settings_.jobs : default_jobs(items_.size());
    if (!settings_.runtime.remote.url->empty()) fetch();
    while (std::ranges::count(is_done_, false) > 0) {
      std::vector<std::size_t> untried;
      std::vector<std::size_t> suspects;
      for (std::size_t i = 0; i < items_.size(); ++i) {
        if (!is_done_[i]) (deaths_[i] == 0 ? untried : suspects).push_back(i);
      }
      const std::size_t most = settings_.batch_size != 0 ? settings_.batch_size : detail::default_batch_size;
      run_round(untried.empty() ? suspects : untried, jobs, untried.empty() ? 1 : most);
    }
    return summary_;
  }

 private:
  struct Worker {
    std::set<std::size_t> items;
    std::uint64_t compiled = 0;
    std::uint64_t cache_hits = 0;
    std::uint64_t remote_hits = 0;
    CompileProgress kernels;
  };

  /// One worker asks for everything, so that no binary is fetched twice and no timeout is waited for twice.
  void fetch() {
    constexpr std::size_t most_in_a_wave = 64;
    std::vector<std::size_t> all(items_.size());
    std::iota(all.begin(), all.end(), 0);
    is_fetching_ = true;
    run_round(all, 1, most_in_a_wave);
    is_fetching_ = false;
  }

  void run_round(const std::vector<std::size_t>& list, std::size_t jobs, std::size_t most_a_batch) {
    jobs = std::min(jobs, list.size());
    // Equal batches, and as many for each worker, so that all end together.
    const std::size_t share = parts_of(list.size(), jobs);
    const std::size_t batch_size = parts_of(share, parts_of(share, most_a_batch));
    const SharedCounter cursor;
    std::vector<Worker> workers(jobs);
    has_started_ = false;
    run_children(
        jobs, [&](const Send& send) { work(list, cursor, batch_size, send); },
        [&](std::size_t child, const Json& message) { take_message(workers[child], message); },
        [&](std::size_t child, const std::string& death) { note_end(workers[child], death); });
    summary_.workers = std::max(summary_.workers, jobs);
    // Some may fail to open the device while others do the work, as on a GPU that is short of memory.
    if (!has_started_) throw start_error_.value_or(Error(ErrorCode::internal, "no worker started"));
  }

  /// Runs in a worker.
  void work(const std::vector<std::size_t>& list, const SharedCounter& cursor, std::size_t batch_size,
            const Send& send) const {
    try {
      RuntimeOptions options = settings_.runtime;
      options.on_warning = [&](std::string_view message) { send({{"warning", message}}); };
      options.on_progress = [&](const CompileProgress& kernels) {
        send({{"kernels", kernels.total}, {"done", kernels.done}});
      };
      const Runtime runtime = open_for_deployment(options);
      send({{"device", runtime.device()}});
      const auto next = [&](bool /*starts_batch*/) -> std::shared_ptr<detail::Build> {
        const std::size_t position = cursor.next();
        if (position >= list.size()) return nullptr;
        const std::size_t item = list[position];
        send({{"start", item}});
        const auto on_done = [&, item](auto /*executable*/, const std::exception_ptr& error) {
          const Counters counters = runtime.counters();
          send({{"end", item},
                {"remote_hits", counters.remote_hits},
                {"error", message_of(error)},
                {"compiled", counters.compiled},
                {"cache_hits", counters.cache_hits}});
        };
        const detail::Goal goal = items_[item].pins ? detail::Goal::pin : detail::Goal::store;
        auto build = std::make_shared<detail::Build>(detail::Build{items_[item].descriptor, on_done, goal});
        build->asks_remote = is_fetching_;
        build->generates = !is_fetching_;
        return build;
      };
      detail::run_builds(*state_of(runtime).backend, {next, batch_size});
    } catch (const Error& error) {
      send(error_message(error));
    }
  }

  void take_message(Worker& worker, const Json& message) {
    if (message.contains("device")) {
      summary_.device = message["device"];
    } else if (message.contains("start")) {
      has_started_ = true;
      worker.items.insert(message["start"].get<std::size_t>());
    } else if (message.contains("end")) {
      worker.items.erase(message["end"].get<std::size_t>());
      worker.compiled = message["compiled"];
      worker.cache_hits = message["cache_hits"];
      worker.remote_hits = message["remote_hits"];
      const std::string error = message["error"];
      if (error.empty() || !is_fetching_) finish(message["end"], error);
    } else if (message.contains("kernels")) {
      note_kernels(worker, {message["done"], message["kernels"]});
    } else if (message.contains("warning")) {
      if (!std::exchange(has_warned_, true))
        settings_.runtime.on_warning(message["warning"].get<std::string>());
    } else {
      start_error_ = error_in(message);
    }
  }

  void note_kernels(Worker& worker, CompileProgress kernels) {
    if (kernels.done == kernels.total) kernels = {};
    kernels_.done += kernels.done - worker.kernels.done;
    kernels_.total += kernels.total - worker.kernels.total;
    worker.kernels = kernels;
    if (settings_.runtime.on_progress) settings_.runtime.on_progress(kernels_);
  }

  void note_end(Worker& worker, const std::string& death) {
    note_kernels(worker, {});
    // An op may kill a worker in a batch, then alone through its stored binary, and then alone from source.
    constexpr int most_deaths = 3;
    summary_.compiled += worker.compiled;
    summary_.cache_hits += worker.cache_hits;
    summary_.remote_hits += worker.remote_hits;
    if (!death.empty())
      start_error_.emplace(ErrorCode::device, "a worker died while opening the device: " + death);
    if (is_fetching_) return;
    for (const std::size_t item : worker.items) {
      if (++deaths_[item] == most_deaths) finish(item, "the worker that was compiling it died: " + death);
    }
  }

  void finish(std::size_t item, const std::string& error) {
    is_done_[item] = true;
    settings_.on_done(item, error);
  }

  const std::vector<WorkItem>& items_;
  const WorkSettings& settings_;
  std::vector<int> deaths_;
  std::vector<bool> is_done_;
  WorkSummary summary_;
  CompileProgress kernels_;
  std::optional<Error> start_error_;
  bool is_fetching_ = false;
  bool has_started_ = false;
  bool has_warned_ = false;
};

}  // namespace

WorkSummary run_workers(const std::vector<WorkItem>& items, const WorkSettings& settings) {
  return WorkerPool(items, settings).run();
}

}  // namespace kiln::tools
