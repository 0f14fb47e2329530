#include "generator/emit/syntax.h"

#include <array>
#include <bit>

#include <fmt/format.h>

#include "generator/base/dtype.h"

namespace kiln::emit {

std::string cl_type(DType dtype, std::int64_t lanes) {
  constexpr std::array<std::string_view, 4> names{"char", "short", "int", "long"};
  return fmt::format("{}{}{}", is_signed_integer(dtype) ? "" : "u", names[std::countr_zero(size_of(dtype))],
                     lanes > 1 ? fmt::to_string(lanes) : "");
}

std::string cl_word(std::int64_t bytes) {
  return bytes < 4 ? cl_type(integer_type(static_cast<int>(bytes), false)) : cl_type(DType::u32, bytes / 4);
}

std::string cl_literal(DType dtype, std::uint64_t bits) {
  constexpr std::uint64_t largest_decimal = 1U << 24U;
  const bool is_signed = is_signed_integer(dtype);
  if (is_signed && bits > highest_integer(dtype)) {
    return fmt::format("as_{}({})", cl_type(dtype), cl_literal(word_type(dtype), bits));
  }
  const std::string digits = bits <= largest_decimal ? fmt::to_string(bits) : fmt::format("{:#x}", bits);
  if (bytes_of(dtype) < 4) return fmt::format("({}){}", cl_type(dtype), digits);
  return fmt::format("{}{}{}", digits, is_signed ? "" : "u", bytes_of(dtype) == 8 ? "l" : "");
}

std::string cl_lane(const std::string& vector, std::int64_t lane) {
  return fmt::format("{}.s{:x}", vector, lane);
}

std::string cl_splat(DType dtype, std::int64_t lanes, const std::string& scalar) {
  return lanes > 1 ? fmt::format("({})({})", cl_type(dtype, lanes), scalar) : scalar;
}

std::string all_hold(std::vector<std::string> conditions) {
  std::erase(conditions, "");
  return fmt::to_string(fmt::join(conditions, " && "));
}

std::string guarded(const std::string& condition, const std::string& code) {
  if (condition.empty() || code.empty()) return code;
  const bool is_one_line = code.find('\n') + 1 == code.size();
  return fmt::format(fmt::runtime(is_one_line ? "if ({}) {}" : "if ({}) {{\n{}}}\n"), condition, code);
}

}  // namespace kiln::emit
