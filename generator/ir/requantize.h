#pragma once

#include <array>
#include <cstdint>

#include "generator/ir/ir.h"

namespace kiln::ir {

using ByteTable = std::array<std::uint8_t, 256>;

/// One stored value. Only as many of the result's bits count as the dtype has.
std::uint64_t requantize(DType dtype, const Requantization& requantization, std::uint64_t bits);

/// The result for every stored byte of u8 or i8. Back ends look it up, so they cannot disagree.
ByteTable requantization_table(DType dtype, const Requantization& requantization);

}  // namespace kiln::ir
