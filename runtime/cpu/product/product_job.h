#pragma once

#include "runtime/cpu/product/prepack.h"

namespace kiln::cpu::product {

/// The bytes that a copy would move in the same time.
double work_of(const Problem& problem);

std::unique_ptr<Job> product_job(Problem problem, const Machine& machine, Prepacking& packing);

}  // namespace kiln::cpu::product
