#include "runtime/tuning/batch_timer.h"

#include <algorithm>
#include <utility>

#include "runtime/core/runtime_state.h"
#include "runtime/core/stopwatch.h"

namespace kiln::tuning {

double microseconds_of(const std::function<void()>& action) {
  const detail::Stopwatch watch;
  action();
  return 1e6 * watch.seconds();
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
