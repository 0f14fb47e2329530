#include "runtime/model/onnx/elements.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "generator/base/dtype.h"

namespace kiln::importer {

std::vector<Scalar> unpack_elements(DType dtype, std::string_view bytes) {
  std::vector<Scalar> numbers;
  for (std::size_t at = 0; at < bytes.size(); at += size_of(dtype)) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes[at], size_of(dtype));
    numbers.push_back(from_bits(dtype, dtype == DType::boolean && bits != 0 ? 1 : bits));
  }
  return numbers;
}

void append_element(std::string& bytes, DType dtype, const Scalar& element) {
  const std::uint64_t bits = to_bits(dtype, element);
  bytes.append(reinterpret_cast<const char*>(&bits), size_of(dtype));
}

std::string pack_elements(DType dtype, const std::vector<Scalar>& elements) {
  std::string bytes;
  for (const Scalar& element : elements) append_element(bytes, dtype, element);
  return bytes;
}

double to_double(const Scalar& number) {
  return std::visit([](auto held) { return static_cast<double>(held); }, number);
}

double overflow_to_infinity(DType dtype, double number) {
  if (!is_float(dtype)) return number;
  const double largest = -to_double(from_bits(dtype, lowest_bits(dtype) - 1));
  const double half_step = std::ldexp(0.5, std::ilogb(largest) - mantissa_bits(dtype));
  return std::fabs(number) >= largest + half_step ? number * std::numeric_limits<double>::infinity() : number;
}

std::int64_t to_integer(const Scalar& number) {
  const auto* real = std::get_if<double>(&number);
  return static_cast<std::int64_t>(to_bits(DType::i64, real != nullptr ? std::trunc(*real) : number));
}

}  // namespace kiln::importer
