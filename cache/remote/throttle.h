// How many requests to keep in flight, and when to send them again, for a store that refuses some.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <random>
#include <utility>

namespace kiln::cache {

/// For requests that a store fails with a passing error.
struct RetryPolicy {
  /// Each pause is four times the last, so four take about 4 seconds in all, unless the store asks for more.
  int most_in_a_row = 0;
  /// Hears, once in an exchange, that the store has asked for a pause that someone would notice.
  std::function<void(std::chrono::seconds asked)> on_long_pause = {};
};

/// For one exchange, which `retrying` outlives. After a refusal it pauses, sends that request alone, and
/// speeds up as answers come.
class Throttle {
 public:
  Throttle(std::size_t most_in_flight, const RetryPolicy& retrying)
      : most_in_flight_(most_in_flight), allowed_(most_in_flight), retrying_(retrying) {}

  bool allows_another(std::size_t in_flight) const {
    return in_flight < allowed_ && Clock::now() >= resumes_;
  }

  void note_answer() {
    refusals_ = 0;
    allowed_ = std::min(allowed_ + 1, most_in_flight_);
  }

  /// Returns whether to send the request again. Requests that are refused together count as one refusal,
  /// and any answer clears the count, so a store that limits its rate is only given up if it serves nothing.
  bool note_refusal(std::size_t still_in_flight, std::chrono::seconds asked_pause) {
    if (refusals_ == retrying_.most_in_a_row) return false;
    tell_if_long(asked_pause);
    constexpr Milliseconds first_pause{40};
    constexpr Milliseconds longest_pause{30'000};
    const Milliseconds pause =
        std::min(std::max<Milliseconds>(asked_pause, first_pause * (1 << 2 * refusals_)), longest_pause);
    // Devices that were refused together should not come back together.
    const Milliseconds spread{std::random_device()() % (pause.count() / 4)};
    resumes_ = std::max(resumes_, Clock::now() + pause + spread);
    allowed_ = 1;
    if (still_in_flight == 0) ++refusals_;
    return true;
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Milliseconds = std::chrono::milliseconds;

  void tell_if_long(std::chrono::seconds asked_pause) {
    constexpr std::chrono::seconds long_pause{3};
    if (asked_pause >= long_pause && retrying_.on_long_pause && !std::exchange(has_told_, true))
      retrying_.on_long_pause(asked_pause);
  }

  std::size_t most_in_flight_;
  std::size_t allowed_;
  const RetryPolicy& retrying_;
  int refusals_ = 0;
  bool has_told_ = false;
  Clock::time_point resumes_;
};

}  // namespace kiln::cache
