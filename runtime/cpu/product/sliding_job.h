#pragma once

#include "runtime/cpu/product/problem.h"

namespace kiln::cpu::product {

/// The job for a depthwise convolution or a pool over two axes, which reads its planes where they lie. Null
/// for any other problem.
std::unique_ptr<Job> sliding_job(const Problem& problem, const Machine& machine);

}  // namespace kiln::cpu::product
