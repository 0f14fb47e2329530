// The two benchmarks of loop-bench. Both take their device and cache from the environment.
#pragma once

#include <chrono>
#include <cstdint>

#include "runtime/tuning/batch_timer.h"

namespace kiln::tools {

using tuning::median;

/// Prints the time of a sequence of small ops, enqueued one by one and replayed.
void bench_replay();
/// Prints the compiles, time and memory of three passes over the lengths from 1 to `longest`, and then of
/// staying there.
void bench_decoding(std::int64_t longest);

double resident_mebibytes();

inline double microseconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace kiln::tools
