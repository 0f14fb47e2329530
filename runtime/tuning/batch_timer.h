#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include <kiln/runtime.h>

namespace kiln::tuning {

double microseconds_of(const std::function<void()>& action);

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

/// Times a batch of calls that are queued back to back and awaited once. That is the device's time when the
/// device is the slower side, gaps between kernels included, and the host's otherwise. The op runs alone and
/// over and over, so a small one finds its data in the processor's cache.
class BatchTimer {
 public:
  /// Runs the call, to learn how long a batch must be.
  BatchTimer(const Runtime& runtime, std::function<void()> call);

  double microseconds_a_call() const { return batch() / length_; }
  /// From those first runs.
  double rough_microseconds() const { return first_batch_ / length_; }
  double batch_seconds() const { return first_batch_ / 1e6; }

 private:
  double batch() const;

  const Runtime* runtime_;
  std::function<void()> call_;
  int length_ = 1;
  double first_batch_ = 0;
};

}  // namespace kiln::tuning
