// Between a tensor's bytes and its numbers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <kiln/options.h>

namespace kiln::importer {

std::vector<Scalar> unpack_elements(DType dtype, std::string_view bytes);
void append_element(std::string& bytes, DType dtype, const Scalar& element);
std::string pack_elements(DType dtype, const std::vector<Scalar>& elements);
double to_double(const Scalar& number);
/// An infinity in place of a number that would round past a float type's largest.
double overflow_to_infinity(DType dtype, double number);
/// Truncates. Refuses what is beyond 64 bits.
std::int64_t to_integer(const Scalar& number);

}  // namespace kiln::importer
