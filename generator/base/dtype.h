// Facts about dtypes. A stored value travels as its bits, in the low end of a std::uint64_t.
#pragma once

#include <cstdint>

#include <kiln/options.h>
#include <kiln/types.h>

namespace kiln {

bool is_float(DType dtype);
/// f16 or bf16.
bool is_half(DType dtype);
/// u8 or i8.
bool is_8_bit(DType dtype);
bool is_signed_integer(DType dtype);
bool is_integer(DType dtype);
int bytes_of(DType dtype);
DType integer_type(int bytes, bool is_signed);
/// The unsigned type that moves `dtype` bit for bit.
DType word_type(DType dtype);
/// f32 for f16 and bf16, u8 for bool, and else the type itself.
DType arithmetic_type(DType dtype);

int mantissa_bits(DType float_type);
/// The range of an integer type or of bool.
std::int64_t lowest_integer(DType dtype);
std::uint64_t highest_integer(DType dtype);
/// Minus infinity, or the lowest integer.
std::uint64_t lowest_bits(DType dtype);

/// Floats round to nearest even. Refuses a value that the type cannot hold.
std::uint64_t to_bits(DType dtype, const Scalar& value);
Scalar from_bits(DType dtype, std::uint64_t bits);

}  // namespace kiln
