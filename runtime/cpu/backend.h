// The CPU back end runs the same IR as OpenCL does, and compiles nothing.
//
// rounds.h turns a program into jobs (job.h), whose tasks executable.h runs on a thread_pool.h. Bodies that
// only move elements (patterns.h) have jobs of their own, which call the microkernels of kernels.h. product/
// takes contractions and pools, and compute/ any other body. simd/ has the vector loops behind all three.
#pragma once

#include <memory>

#include "runtime/core/backend.h"

namespace kiln::cpu {

DeviceInfo describe(int threads);
/// Takes resolved options.
std::unique_ptr<detail::Backend> open_backend(const RuntimeOptions& options);

}  // namespace kiln::cpu
