// Contractions and pools, in tiles of registers. No patch matrix is ever stored.
//
// problem.h recognizes them. blocking.h gives the factors their roles, and cuts the loops into boxes.h. A
// loader.h reads a box where it lies or packs a panel.h, and runs what is fused before the product as it
// does. epilogue.h runs what is fused after it. Planes that need no packing go to sliding_job.h instead.
#pragma once

#include "runtime/cpu/product/prepack.h"

namespace kiln::cpu::product {

/// The bytes that a copy would move in the same time.
double work_of(const Problem& problem);

std::unique_ptr<Job> product_job(Problem problem, const Machine& machine, Prepacking& packing);

}  // namespace kiln::cpu::product
