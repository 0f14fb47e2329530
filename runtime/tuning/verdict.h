#pragma once

#include <cstddef>
#include <vector>

#include "runtime/tuning/batch_timer.h"

namespace kiln::tuning {

/// A smaller gain is not worth leaving the default for.
inline constexpr double least_gain = 1.01;
inline constexpr int confirming_rounds = 21;

/// Takes the times of `confirming_rounds` rounds, in each of which both ran.
inline bool is_faster_beyond_noise(const std::vector<double>& times,
                                   const std::vector<double>& default_times) {
  // Of two equal kernels, one would win so many rounds once in 75 tries.
  constexpr int least_wins = 16;
  int wins = 0;
  for (std::size_t round = 0; round < times.size(); ++round)
    wins += times[round] < default_times[round] ? 1 : 0;
  return wins >= least_wins && median(times) * least_gain <= median(default_times);
}

}  // namespace kiln::tuning
