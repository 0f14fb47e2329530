#pragma once

#include <array>
#include <cstdint>

#include "generator/ir/ir.h"

namespace kiln::ir {

using ByteTable = std::array<std::uint8_t, 256>;

/// The result for every stored byte of u8 or i8. Back ends look it up, so they cannot disagree.
ByteTable requantization_table(DType dtype, const Requantization& requantization);

}  // namespace kiln::ir
