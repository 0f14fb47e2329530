// Microkernels as plain loops, for what is too rare to be worth vectors. They take any strides and exact
// lengths.
#pragma once

#include "runtime/cpu/compute/microkernels.h"

namespace kiln::cpu::scalar {

/// Writes the 8 bytes of `Step::number`.
void constant(const Step& step, const Frame& frame);
/// Between f32 and a 64-bit integer, or from f64 to f32.
Microkernel cast(DType from, DType to);
/// For 16 or 32 bits.
void requantize(const Step& step, const Frame& frame);
void report(const Step& step, const Frame& frame);
/// Operand 0 times `Step::number`, plus the distances in operand 1.
Microkernel add_scaled(DType index);
/// The address of operand 0, plus the distances in operand 1.
Microkernel position(DType type);

}  // namespace kiln::cpu::scalar
