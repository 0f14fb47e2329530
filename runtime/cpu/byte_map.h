#pragma once

#include "generator/ir/ir.h"
#include "runtime/cpu/kernels.h"

namespace kiln::cpu {

/// The table for u8 or i8, and a line through it if one reproduces every entry.
ByteMap byte_map_of(DType type, const ir::Requantization& requantization);

}  // namespace kiln::cpu
