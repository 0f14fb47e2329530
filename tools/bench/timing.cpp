#include "tools/bench/timing.h"

#include <algorithm>
#include <chrono>
#include <vector>

#include "runtime/runtime_state.h"

namespace kiln::tools {

double microseconds_of(const std::function<void()>& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

std::vector<double> microseconds_a_call(const Runtime& runtime,
                                        const std::vector<std::function<void()>>& calls) {
  constexpr double batch_microseconds = 4000;
  constexpr int rounds = 11;
  std::vector<int> lengths(calls.size(), 1);
  const auto batch = [&](std::size_t which) {
    return microseconds_of([&] {
      for (int i = 0; i < lengths[which]; ++i) calls[which]();
      runtime.state().backend->wait_for_queue();
    });
  };
  for (std::size_t which = 0; which < calls.size(); ++which) {
    // Two long ones in a row, so that one slow start cannot leave the batches short.
    while (std::min(batch(which), batch(which)) < batch_microseconds) lengths[which] *= 2;
  }
  std::vector<std::vector<double>> times(calls.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t which = 0; which < calls.size(); ++which)
      times[which].push_back(batch(which) / lengths[which]);
  }
  std::vector<double> medians;
  for (std::vector<double>& series : times) {
    std::ranges::sort(series);
    medians.push_back(series[rounds / 2]);
  }
  return medians;
}

}  // namespace kiln::tools
