// Microkernels as plain loops, for what is too rare to be worth vectors. They take any strides and exact
// lengths, and values of f32, i32, u32, i64 or u64.
#pragma once

#include "runtime/cpu/compute/microkernels.h"

namespace kiln::cpu::plain {

/// Writes `Step::number` as an element of this size.
Microkernel constant(int size);
/// An op from add to equal. It also adds f64.
Microkernel binary(ir::Op op, DType type);
/// It also rounds f64 to f32.
Microkernel cast(DType from, DType to);
/// Selects between 64-bit values.
Microkernel select();
/// `result` is the type of an arg-max's steps.
Microkernel reduction(ir::Op op, DType type, DType result);
Microkernel report(DType index, DType bound);

/// Operand 0 times `Step::number`, plus operand 1: a 64-bit distance.
Microkernel add_scaled(DType index);
/// Operand 1 has a further distance for each element of the source, the target or the address.
Microkernel load(int size);
Microkernel store(int size);
Microkernel position(int size);
/// Operand 2 has the conditions.
Microkernel store_if(int size);
Microkernel requantize();

}  // namespace kiln::cpu::plain
