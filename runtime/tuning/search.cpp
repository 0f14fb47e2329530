#include "runtime/tuning/search.h"

#include <algorithm>

#include "generator/base/fail.h"
#include "generator/candidates.h"
#include "runtime/core/stopwatch.h"
#include "runtime/tuning/batch_timer.h"
#include "runtime/tuning/sizes.h"
#include "runtime/tuning/verdict.h"

namespace kiln::tuning {
namespace {

class Search {
 public:
  Search(TrialCompiler& compiler, const Supervisor& supervisor, SearchTask task)
      : compiler_(compiler),
        supervisor_(supervisor),
        task_(std::move(task)),
        state_(task_.state),
        candidates_(task_.descriptor, compiler.target(), task_.sizes),
        sized_(task_.descriptor.bind(task_.sizes)),
        trial_(compiler.runtime(), sized_),
        sample_(compiler.cpu(), sized_, 0, task_.example) {
    for (const std::size_t part : task_.settled_parts) candidates_.settle(part);
  }

  SearchResult run() {
    const detail::Stopwatch start;
    trial_.load(sample_, true);
    StoredBuild standard = as_stored("");
    if (!standard.loaded.plan) fail(ErrorCode::device, "{}", standard.loaded.error);
    if (const std::optional<std::string> fault = fault_of("", *standard.loaded.plan, sample_, trial_))
      fail(ErrorCode::device, "under the default schedule, {}; `kiln selftest` checks the driver", *fault);
    Contestant by_default = contestant_of("", *standard.loaded.plan, trial_);
    // A winner goes through all that again, is checked twice more, and is timed against the default.
    const double one_kernel = start.seconds();
    const bool is_finished = climb(
        by_default, one_kernel, 1.5 * one_kernel + 2 * confirming_rounds * by_default.timer.batch_seconds());

    for (const std::string& name : finalists()) {
      StoredBuild winner = as_stored(name);
      if (!winner.loaded.plan || !is_right_everywhere(name, *winner.loaded.plan)) {
        reject(name, winner.loaded.error);
        continue;
      }
      Contestant tuned = contestant_of(name, *winner.loaded.plan, trial_);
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
  struct Contestant {
    std::string name;
    BatchTimer timer;
    std::vector<double> times = {};
  };

  void attempt(const std::string& name, const std::function<void()>& action) const {
    supervisor_.attempt(Step::array({name}), action);
  }

  BuildRequest request_for(const std::string& name) const {
    return {task_.descriptor, {.by_part = parse_schedules(name)}};
  }

  StoredBuild as_stored(const std::string& name) const {
    std::vector<StoredBuild> builds;
    attempt(name, [&] { builds = compiler_.store_and_load({request_for(name)}); });
    return std::move(builds.at(0));
  }

  /// A candidate that is rejected twice keeps its first reason.
  void reject(const std::string& name, const std::string& reason) {
    state_.rejected.emplace(name, reason);
    std::erase(state_.leaders, name);
    std::erase(state_.waiting, name);
    task_.on_state(state_);
  }

  std::optional<std::string> fault_of(const std::string& name, const Plan& plan, Sample& sample,
                                      Trial& trial) {
    const Outcome* outcome = nullptr;
    attempt(name, [&] { outcome = &trial.run(plan); });
    last_run_us_ = outcome->microseconds;
    std::optional<std::string> fault = sample.fault_in(*outcome);
    if (fault && outcome->wrote_outside) supervisor_.give_up(Step::array({name}), *fault);
    return fault;
  }

  /// A kernel holds a second path for tensors that are not aligned. Small ops can afford more inputs too,
  /// and one with named extents must serve other sizes.
  bool is_right_everywhere(const std::string& name, const Plan& plan) {
    constexpr std::int64_t most_sample_bytes = 16 << 20;
    const std::int64_t bytes = tensor_bytes(sized_) + 1;
    trial_.load(sample_, false);
    std::optional<std::string> fault = fault_of(name, plan, sample_, trial_);
    for (std::int64_t seed = std::min<std::int64_t>(most_sample_bytes / bytes, task_.example ? 0 : 6);
         !fault && seed > 0; --seed) {
      Sample other(compiler_.cpu(), sized_, seed);
      trial_.load(other, seed % 3 != 0);
      fault = fault_of(name, plan, other, trial_);
    }
    for (const Sizes& sizes : awkward_sizes(task_.descriptor, task_.sizes)) {
      if (fault) break;
      const Descriptor bound = task_.descriptor.bind(sizes);
      Sample other(compiler_.cpu(), bound, 1, task_.example);
      Trial trial(compiler_.runtime(), bound);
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
    Sample sample(compiler_.cpu(), bound, 0, task_.example);
    Trial trial(compiler_.runtime(), bound);
    trial.load(sample, true);
    std::optional<std::string> fault = fault_of(name, plan, sample, trial);
    if (!fault) {
      Contestant tuned = contestant_of(name, plan, trial);
      Contestant by_default = contestant_of("", standard, trial);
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
    std::vector<std::string> names(state_.leaders.rbegin(), state_.leaders.rend());
    names.resize(std::min(names.size(), most_leaders));
    const std::string& incumbent = state_.incumbent;
    if (!incumbent.empty() && !state_.rejected.contains(incumbent) &&
        std::ranges::count(names, incumbent) == 0)
      names.push_back(incumbent);
    return names;
  }

  Contestant contestant_of(const std::string& name, const Plan& plan, const Trial& trial) {
    std::optional<BatchTimer> timer;
    attempt(name, [&] { timer.emplace(compiler_.runtime(), [&trial, plan] { trial.enqueue(plan); }); });
    return {name, timer.value()};
  }

  /// Every other round runs backwards, so that neither a drift nor a place in the order favours anyone.
  void take_turns(std::vector<Contestant*> contestants, int rounds, bool starts_afresh = false) const {
    if (starts_afresh) {
      for (Contestant* contestant : contestants) contestant->times.clear();
    }
    for (int round = 0; round < rounds; ++round) {
      for (Contestant* contestant : contestants)
        attempt(contestant->name,
                [&] { contestant->times.push_back(contestant->timer.microseconds_a_call()); });
      std::ranges::reverse(contestants);
    }
  }

  /// Whether the run that was last checked was so slow that timing the candidate would be a waste.
  bool is_hopeless(const Contestant& leader) const {
    constexpr double launch_us = 2000;
    return last_run_us_ >= 3 * leader.timer.rough_microseconds() + launch_us;
  }

  /// Compiles and checks the next candidates that are waiting. Returns those that are right and not hopeless.
  std::vector<Contestant> admit(const Contestant& leader) {
    const std::vector<std::string> names(
        state_.waiting.begin(), state_.compiles_alone ? state_.waiting.begin() + 1 : state_.waiting.end());
    std::vector<BuildRequest> requests;
    requests.reserve(names.size());
    for (const std::string& name : names) requests.push_back(request_for(name));
    std::vector<BuildResult> builds;
    supervisor_.attempt(names, [&] { builds = compile_together(compiler_.runtime(), requests); });

    std::vector<Contestant> contestants;
    for (std::size_t i = 0; i < names.size(); ++i) {
      const std::optional<Plan>& plan = builds[i].plan;
      std::optional<std::string> fault = plan ? fault_of(names[i], *plan, sample_, trial_) : builds[i].error;
      // One slow run may only have met a busy host.
      if (!fault && is_hopeless(leader)) fault = fault_of(names[i], plan.value(), sample_, trial_);
      if (fault) {
        reject(names[i], *fault);
        trial_.load(sample_, true);  // It may have written to its inputs.
      } else if (!is_hopeless(leader)) {
        contestants.push_back(contestant_of(names[i], plan.value(), trial_));
      }
    }
    for (const std::string& name : names) std::erase(state_.waiting, name);
    return contestants;
  }

  /// A few rounds for all, and more for the most promising.
  std::optional<Contestant> faster_than(Contestant& leader, std::vector<Contestant> rivals) const {
    constexpr std::size_t most_finalists = 3;
    const auto field = [&] {
      std::vector<Contestant*> all{&leader};
      for (Contestant& rival : rivals) all.push_back(&rival);
      return all;
    };
    const auto best_time = [](const Contestant& contestant) { return std::ranges::min(contestant.times); };
    const auto usual_time = [](const Contestant& contestant) { return median(contestant.times); };
    if (rivals.empty()) return std::nullopt;
    take_turns(field(), 3, true);
    std::erase_if(rivals, [&](const Contestant& rival) { return best_time(rival) > usual_time(leader); });
    std::ranges::sort(rivals, {}, best_time);
    if (rivals.size() > most_finalists) rivals.erase(rivals.begin() + most_finalists, rivals.end());
    if (rivals.empty()) return std::nullopt;
    take_turns(field(), 6);
    const Contestant& fastest = *std::ranges::min_element(rivals, {}, usual_time);
    return usual_time(fastest) * least_gain < usual_time(leader) ? std::optional(fastest) : std::nullopt;
  }

  /// Moves to a faster neighbour for as long as there is one, and there is time. Returns whether the time
  /// was enough.
  bool climb(Contestant leader, double seconds_each, double seconds_to_finish) {
    constexpr double least_at_first = 4;
    constexpr double most_at_once = 8;
    for (const std::string& name : state_.tried) candidates_.take(parse_schedules(name));
    if (!state_.leaders.empty()) {
      const std::string& name = state_.leaders.back();
      if (const std::optional<Plan> plan = as_stored(name).loaded.plan)
        leader = contestant_of(name, *plan, trial_);
    }
    for (;;) {
      if (state_.waiting.empty()) {
        const double affordable = (task_.seconds_left() - seconds_to_finish) / seconds_each;
        const double count =
            std::clamp(affordable, state_.tried.size() < 2 ? least_at_first : 0, most_at_once);
        for (const Hints& hints :
             candidates_.take_around(parse_schedules(leader.name), static_cast<std::size_t>(count)))
          state_.waiting.push_back(to_string(hints));
        if (state_.waiting.empty()) return candidates_.take_around(parse_schedules(leader.name), 1).empty();
        state_.tried.insert(state_.tried.end(), state_.waiting.begin(), state_.waiting.end());
        state_.compiles_alone = false;
        task_.on_state(state_);
      }
      const detail::Stopwatch watch;
      const std::size_t waited = state_.waiting.size();
      if (std::optional<Contestant> faster = faster_than(leader, admit(leader))) {
        leader = std::move(*faster);
        state_.leaders.push_back(leader.name);
      }
      seconds_each = watch.seconds() / static_cast<double>(waited - state_.waiting.size());
      task_.on_state(state_);
    }
  }

  TrialCompiler& compiler_;
  const Supervisor& supervisor_;
  SearchTask task_;
  SearchState& state_;
  Candidates candidates_;
  Descriptor sized_;
  Trial trial_;
  Sample sample_;
  double last_run_us_ = 0;
};

}  // namespace

bool SearchState::blame(const TrialFailure& failure) {
  if (!failure.step.is_array() || failure.step[0].get<std::string>().empty()) return false;
  if (failure.step.size() > 1) return compiles_alone = true;
  const std::string name = failure.step[0];
  rejected.emplace(name, failure.reason);
  std::erase(waiting, name);
  std::erase(leaders, name);
  return true;
}

SearchResult find_best_kernel(TrialCompiler& compiler, const Supervisor& supervisor, SearchTask task) {
  return Search(compiler, supervisor, std::move(task)).run();
}

}  // namespace kiln::tuning
