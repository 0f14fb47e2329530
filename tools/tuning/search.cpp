#include "tools/tuning/search.h"

#include <algorithm>

#include "generator/base/fail.h"
#include "generator/candidates.h"
#include "runtime/core/stopwatch.h"
#include "tools/bench/timing.h"
#include "tools/tuning/sized_ops.h"
#include "tools/tuning/trial.h"
#include "tools/tuning/verdict.h"

namespace kiln::tools {
namespace {

class Search {
 public:
  Search(Workshop& workshop, const Watcher& watcher, SearchTask task)
      : workshop_(workshop),
        watcher_(watcher),
        task_(std::move(task)),
        notes_(task_.notes),
        candidates_(task_.descriptor, workshop.target(), task_.sizes),
        sized_(task_.descriptor.bind(task_.sizes)),
        trial_(workshop.runtime(), sized_),
        sample_(workshop.cpu(), sized_, 0) {}

  Finding run() {
    const detail::Stopwatch start;
    trial_.load(sample_, true);
    StoredProduct standard = as_stored("");
    if (!standard.loaded.plan) fail(ErrorCode::device, "{}", standard.loaded.error);
    if (const std::optional<std::string> fault = fault_of("", *standard.loaded.plan, sample_, trial_))
      fail(ErrorCode::device, "under the default schedule, {}; `kiln selftest` checks the driver", *fault);
    Runner by_default = runner_of("", *standard.loaded.plan, trial_);
    // A winner goes through all that again, is checked twice more, and is timed against the default.
    const double one_kernel = start.seconds();
    const bool is_finished = climb(
        by_default, one_kernel, 1.5 * one_kernel + 2 * confirming_rounds * by_default.timer.batch_seconds());

    for (const std::string& name : finalists()) {
      StoredProduct winner = as_stored(name);
      if (!winner.loaded.plan || !is_right_everywhere(name, *winner.loaded.plan)) {
        reject(name, winner.loaded.error);
        continue;
      }
      Runner tuned = runner_of(name, *winner.loaded.plan, trial_);
      take_turns({&by_default, &tuned}, confirming_rounds, true);
      if (!is_faster_beyond_noise(tuned.times, by_default.times) ||
          !holds_up_at_other_sizes(name, winner.loaded.plan.value(), standard.loaded.plan.value()))
        continue;
      return {{candidates_.spelled_out(parse_schedules(name)), median(by_default.times), median(tuned.times),
               "", is_finished},
              std::move(winner)};
    }
    if (by_default.times.empty()) take_turns({&by_default}, 5);
    return {{{}, median(by_default.times), median(by_default.times), "", is_finished}, std::move(standard)};
  }

 private:
  struct Runner {
    std::string name;
    BatchTimer timer;
    std::vector<double> times = {};
  };

  void risk(const std::string& name, const std::function<void()>& action) const {
    watcher_.risk(Json::array({name}), action);
  }

  Order order_for(const std::string& name) const {
    return {task_.descriptor, {.by_part = parse_schedules(name)}};
  }

  StoredProduct as_stored(const std::string& name) const {
    std::vector<StoredProduct> products;
    risk(name, [&] { products = workshop_.store_and_load({order_for(name)}); });
    return std::move(products.at(0));
  }

  /// The first reason stands.
  void reject(const std::string& name, const std::string& reason) {
    notes_.rejected.emplace(name, reason);
    std::erase(notes_.leaders, name);
    std::erase(notes_.waiting, name);
    task_.on_notes(notes_);
  }

  std::optional<std::string> fault_of(const std::string& name, const Plan& plan, Sample& sample,
                                      Trial& trial) {
    const Outcome* outcome = nullptr;
    risk(name, [&] { outcome = &trial.run(plan); });
    last_run_us_ = outcome->microseconds;
    std::optional<std::string> fault = sample.fault_in(*outcome);
    if (fault && outcome->wrote_outside) watcher_.give_up(Json::array({name}), *fault);
    return fault;
  }

  /// A kernel holds a second path for tensors that are not aligned. Small ops can afford more inputs too,
  /// and one with named extents must serve other sizes.
  bool is_right_everywhere(const std::string& name, const Plan& plan) {
    constexpr std::int64_t affordable_bytes = 16 << 20;
    const std::int64_t bytes = tensor_bytes(sized_) + 1;
    trial_.load(sample_, false);
    std::optional<std::string> fault = fault_of(name, plan, sample_, trial_);
    for (std::int64_t seed = std::min<std::int64_t>(affordable_bytes / bytes, 6); !fault && seed > 0;
         --seed) {
      Sample other(workshop_.cpu(), sized_, seed);
      trial_.load(other, seed % 3 != 0);
      fault = fault_of(name, plan, other, trial_);
    }
    for (const Sizes& sizes : awkward_sizes(task_.descriptor, task_.sizes)) {
      if (fault) break;
      const Descriptor bound = task_.descriptor.bind(sizes);
      Sample other(workshop_.cpu(), bound, 1);
      Trial trial(workshop_.runtime(), bound);
      trial.load(other, true);
      fault = fault_of(name, plan, other, trial);
      if (fault) *fault += ", at " + sizes_text(sizes);
    }
    trial_.load(sample_, true);
    if (!fault) fault = fault_of(name, plan, sample_, trial_);
    if (fault) reject(name, *fault);
    return !fault;
  }

  /// An op with named extents must be right far from the sizes given too, and not clearly slower.
  bool holds_up_at_other_sizes(const std::string& name, const Plan& plan, const Plan& standard) {
    constexpr double most_loss = 1.05;
    const std::optional<Sizes> sizes = distant_sizes(task_.descriptor, task_.sizes);
    if (!sizes) return true;
    const Descriptor bound = task_.descriptor.bind(*sizes);
    Sample sample(workshop_.cpu(), bound, 0);
    Trial trial(workshop_.runtime(), bound);
    trial.load(sample, true);
    std::optional<std::string> fault = fault_of(name, plan, sample, trial);
    if (!fault) {
      Runner tuned = runner_of(name, plan, trial);
      Runner by_default = runner_of("", standard, trial);
      take_turns({&by_default, &tuned}, confirming_rounds);
      const double loss = median(tuned.times) / median(by_default.times);
      if (loss < most_loss || !is_faster_beyond_noise(by_default.times, tuned.times)) return true;
      fault = fmt::format("it takes {:.2f} times as long as the default", loss);
    }
    reject(name, *fault + ", at " + sizes_text(*sizes));
    return false;
  }

  /// The last leaders, the best first. An earlier winner gives way to the default only in the same contest.
  std::vector<std::string> finalists() const {
    constexpr std::size_t most_leaders = 2;
    std::vector<std::string> names(notes_.leaders.rbegin(), notes_.leaders.rend());
    names.resize(std::min(names.size(), most_leaders));
    const std::string& incumbent = notes_.incumbent;
    if (!incumbent.empty() && !notes_.rejected.contains(incumbent) &&
        std::ranges::count(names, incumbent) == 0)
      names.push_back(incumbent);
    return names;
  }

  Runner runner_of(const std::string& name, const Plan& plan, const Trial& trial) {
    std::optional<BatchTimer> timer;
    risk(name, [&] { timer.emplace(workshop_.runtime(), [&trial, plan] { trial.enqueue(plan); }); });
    return {name, timer.value()};
  }

  /// Every other round runs backwards, so that neither a drift nor a place in the order favours anyone.
  void take_turns(std::vector<Runner*> runners, int rounds, bool starts_afresh = false) const {
    for (Runner* runner : runners) runner->times.resize(starts_afresh ? 0 : runner->times.size());
    for (int round = 0; round < rounds; ++round) {
      for (Runner* runner : runners)
        risk(runner->name, [&] { runner->times.push_back(runner->timer.microseconds_a_call()); });
      std::ranges::reverse(runners);
    }
  }

  /// Judges by the run that was last checked.
  bool is_hopeless(const Runner& leader) const {
    constexpr double launch_us = 2000;
    return last_run_us_ >= 3 * leader.timer.rough_microseconds() + launch_us;
  }

  /// Compiles and checks the next candidates that are waiting. Returns those that are right and not hopeless.
  std::vector<Runner> admit(const Runner& leader) {
    const std::vector<std::string> names(
        notes_.waiting.begin(), notes_.compiles_alone ? notes_.waiting.begin() + 1 : notes_.waiting.end());
    std::vector<Order> orders;
    orders.reserve(names.size());
    for (const std::string& name : names) orders.push_back(order_for(name));
    std::vector<Product> products;
    watcher_.risk(names, [&] { products = compile_together(workshop_.runtime(), orders); });

    std::vector<Runner> runners;
    for (std::size_t i = 0; i < names.size(); ++i) {
      const std::optional<Plan>& plan = products[i].plan;
      std::optional<std::string> fault =
          plan ? fault_of(names[i], *plan, sample_, trial_) : products[i].error;
      // One slow run may only have met a busy host.
      if (!fault && is_hopeless(leader)) fault = fault_of(names[i], plan.value(), sample_, trial_);
      if (fault) {
        reject(names[i], *fault);
        trial_.load(sample_, true);  // It may have written to its inputs.
      } else if (!is_hopeless(leader)) {
        runners.push_back(runner_of(names[i], plan.value(), trial_));
      }
    }
    for (const std::string& name : names) std::erase(notes_.waiting, name);
    return runners;
  }

  /// A few rounds for all, and more for the most promising.
  std::optional<Runner> faster_than(Runner& leader, std::vector<Runner> rivals) const {
    constexpr std::size_t most_finalists = 3;
    const auto field = [&] {
      std::vector<Runner*> all{&leader};
      for (Runner& rival : rivals) all.push_back(&rival);
      return all;
    };
    const auto best_time = [](const Runner& runner) { return std::ranges::min(runner.times); };
    const auto usual_time = [](const Runner& runner) { return median(runner.times); };
    if (rivals.empty()) return std::nullopt;
    take_turns(field(), 3, true);
    std::erase_if(rivals, [&](const Runner& rival) { return best_time(rival) > usual_time(leader); });
    std::ranges::sort(rivals, {}, best_time);
    if (rivals.size() > most_finalists) rivals.erase(rivals.begin() + most_finalists, rivals.end());
    if (rivals.empty()) return std::nullopt;
    take_turns(field(), 6);
    const Runner& fastest = *std::ranges::min_element(rivals, {}, usual_time);
    return usual_time(fastest) * least_gain < usual_time(leader) ? std::optional(fastest) : std::nullopt;
  }

  /// Moves to a faster neighbour for as long as there is one, and there is time. Returns whether the time
  /// was enough.
  bool climb(Runner leader, double seconds_each, double seconds_to_finish) {
    constexpr double least_at_first = 4;
    constexpr double most_at_once = 8;
    for (const std::string& name : notes_.tried) candidates_.take(parse_schedules(name));
    if (!notes_.leaders.empty()) {
      const std::string& name = notes_.leaders.back();
      if (const std::optional<Plan> plan = as_stored(name).loaded.plan)
        leader = runner_of(name, *plan, trial_);
    }
    for (;;) {
      if (notes_.waiting.empty()) {
        const double affordable = (task_.seconds_left() - seconds_to_finish) / seconds_each;
        const double count =
            std::clamp(affordable, notes_.tried.size() < 2 ? least_at_first : 0, most_at_once);
        for (const Wishes& wishes :
             candidates_.take_around(parse_schedules(leader.name), static_cast<std::size_t>(count)))
          notes_.waiting.push_back(to_string(wishes));
        if (notes_.waiting.empty()) return candidates_.take_around(parse_schedules(leader.name), 1).empty();
        notes_.tried.insert(notes_.tried.end(), notes_.waiting.begin(), notes_.waiting.end());
        notes_.compiles_alone = false;
        task_.on_notes(notes_);
      }
      const detail::Stopwatch watch;
      const std::size_t waited = notes_.waiting.size();
      if (std::optional<Runner> faster = faster_than(leader, admit(leader))) {
        leader = std::move(*faster);
        notes_.leaders.push_back(leader.name);
      }
      seconds_each = watch.seconds() / static_cast<double>(waited - notes_.waiting.size());
      task_.on_notes(notes_);
    }
  }

  Workshop& workshop_;
  const Watcher& watcher_;
  SearchTask task_;
  SearchNotes& notes_;
  Candidates candidates_;
  Descriptor sized_;
  Trial trial_;
  Sample sample_;
  double last_run_us_ = 0;
};

}  // namespace

bool SearchNotes::blame(const Death& death) {
  if (!death.step.is_array() || death.step[0].get<std::string>().empty()) return false;
  if (death.step.size() > 1) return compiles_alone = true;
  const std::string name = death.step[0];
  rejected.emplace(name, death.reason);
  std::erase(waiting, name);
  std::erase(leaders, name);
  return true;
}

Finding find_best_kernel(Workshop& workshop, const Watcher& watcher, SearchTask task) {
  return Search(workshop, watcher, std::move(task)).run();
}

}  // namespace kiln::tools
