#include "runtime/tuning/batch_timer.h"

#include <algorithm>
#include <chrono>
#include <vector>

#include "runtime/core/runtime_state.h"

namespace kiln::tuning {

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

}  // namespace kiln::tuning
