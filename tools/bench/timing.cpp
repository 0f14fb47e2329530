#include "tools/bench/timing.h"

#include <algorithm>
#include <chrono>
#include <vector>

#include "runtime/core/runtime_state.h"

namespace kiln::tools {

double microseconds_of(const std::function<void()>& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

BatchTimer::BatchTimer(const Runtime& runtime, std::function<void()> call)
    : runtime_(&runtime), call_(std::move(call)) {
  constexpr double batch_microseconds = 4000;
  // Two long ones in a row, so that one slow start cannot leave the batches short.
  while ((first_batch_ = std::min(batch(), batch())) < batch_microseconds) length_ *= 2;
}

double BatchTimer::batch() const {
  return microseconds_of([&] {
    for (int i = 0; i < length_; ++i) call_();
    state_of(*runtime_).backend->wait_for_queue();
  });
}

std::vector<double> microseconds_a_call(const Runtime& runtime,
                                        const std::vector<std::function<void()>>& calls) {
  constexpr int rounds = 11;
  std::vector<BatchTimer> timers;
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
