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

double microseconds_a_call(const Runtime& runtime, const std::function<void()>& enqueue) {
  constexpr double batch_microseconds = 4000;
  constexpr int batches = 11;
  int calls = 1;
  const auto batch = [&] {
    return microseconds_of([&] {
      for (int i = 0; i < calls; ++i) enqueue();
      runtime.state().backend->wait_for_queue();
    });
  };
  // Two in a row, so that one slow start cannot leave the batches short.
  while (batch() < batch_microseconds || batch() < batch_microseconds) calls *= 2;
  std::vector<double> times(batches);
  for (double& time : times) time = batch() / calls;
  std::ranges::sort(times);
  return times[batches / 2];
}

}  // namespace kiln::tools
