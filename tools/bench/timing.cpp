#include "tools/bench/timing.h"

#include <algorithm>
#include <vector>

namespace kiln::tools {

std::vector<double> microseconds_a_call(const Runtime& runtime,
                                        const std::vector<std::function<void()>>& calls) {
  constexpr int rounds = 11;
  std::vector<tuning::BatchTimer> timers;
  timers.reserve(calls.size());
  for (const std::function<void()>& call : calls) timers.emplace_back(runtime, call);
  std::vector<std::vector<double>> times(calls.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t which = 0; which < calls.size(); ++which)
      times[which].push_back(timers[which].microseconds_a_call());
  }
  std::vector<double> medians(calls.size());
  std::ranges::transform(times, medians.begin(), median);
  return medians;
}

}  // namespace kiln::tools
