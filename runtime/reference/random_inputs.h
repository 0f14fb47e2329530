#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include <kiln/descriptor.h>

#include "runtime/reference/array.h"

namespace kiln::reference {

std::int64_t dense_bytes(const TensorType& type);

/// Any integers, and floats with magnitudes from 1/8 to 2, so that arithmetic stays finite.
Bytes random_data(const TensorType& type, std::mt19937_64& random);
/// Uniform below `bound`.
Bytes random_indices(const TensorType& type, std::int64_t bound, std::mt19937_64& random);

/// Inputs on which a wrong kernel shows. Indices are in range. An odd seed adds a few that are not, and a few
/// infinities, zeros and NaNs.
std::vector<Bytes> random_inputs(const Descriptor& descriptor, std::uint64_t seed);

}  // namespace kiln::reference
