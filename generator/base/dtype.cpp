#include "generator/base/dtype.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "generator/base/fail.h"
#include "generator/base/names.h"

namespace kiln {
namespace {

enum class Kind { boolean, unsigned_integer, signed_integer, floating };

struct Facts {
  std::string_view name;
  int bytes;
  Kind kind;
  int mantissa_bits;
  std::array<std::string_view, 6> folded_aliases;
};

// In the order of DType.
constexpr std::array<Facts, 13> all_facts{{
    {"bool", 1, Kind::boolean, 0, {"boolean", "bool8"}},
    {"u8", 1, Kind::unsigned_integer, 0, {"uint8", "uchar", "qasymm8", "quint8"}},
    {"i8", 1, Kind::signed_integer, 0, {"int8", "s8", "char", "qasymm8signed", "qsymm8", "qint8"}},
    {"u16", 2, Kind::unsigned_integer, 0, {"uint16", "ushort", "qasymm16"}},
    {"i16", 2, Kind::signed_integer, 0, {"int16", "s16", "short", "qsymm16"}},
    {"u32", 4, Kind::unsigned_integer, 0, {"uint32", "uint"}},
    {"i32", 4, Kind::signed_integer, 0, {"int32", "s32", "int", "qint32"}},
    {"u64", 8, Kind::unsigned_integer, 0, {"uint64", "ulong"}},
    {"i64", 8, Kind::signed_integer, 0, {"int64", "s64", "long"}},
    {"f16", 2, Kind::floating, 10, {"float16", "fp16", "half"}},
    {"bf16", 2, Kind::floating, 7, {"bfloat16"}},
    {"f32", 4, Kind::floating, 23, {"float32", "fp32", "float", "single"}},
    {"f64", 8, Kind::floating, 52, {"float64", "fp64", "double"}},
}};

const Facts& facts(DType dtype) {
  return all_facts[static_cast<std::size_t>(dtype)];
}

std::uint64_t all_bits(DType dtype) {
  return ~std::uint64_t{0} >> (64 - 8 * bytes_of(dtype));
}

std::uint64_t sign_bit(DType dtype) {
  return all_bits(dtype) / 2 + 1;
}

std::uint64_t infinity_bits(DType dtype) {
  return sign_bit(dtype) - (std::uint64_t{1} << mantissa_bits(dtype));
}

int exponent_bias(DType dtype) {
  return static_cast<int>(infinity_bits(dtype) >> (mantissa_bits(dtype) + 1));
}

std::uint64_t float_to_bits(DType dtype, double value) {
  const int mantissa = mantissa_bits(dtype);
  if (std::isnan(value)) return infinity_bits(dtype) | std::uint64_t{1} << (mantissa - 1);
  const std::uint64_t sign = std::signbit(value) ? sign_bit(dtype) : 0;
  if (value == 0) return sign;
  if (std::isinf(value)) return sign | infinity_bits(dtype);
  const int exponent = std::max(std::ilogb(value), 1 - exponent_bias(dtype));
  const double steps = std::nearbyint(std::ldexp(std::fabs(value), mantissa - exponent));
  // The leading 1 of `steps` carries into the exponent field, which also handles rounding up.
  const std::uint64_t magnitude =
      (static_cast<std::uint64_t>(exponent + exponent_bias(dtype) - 1) << mantissa) +
      static_cast<std::uint64_t>(steps);
  if (magnitude >= infinity_bits(dtype)) refuse("{} is too large for {}", value, name_of(dtype));
  return sign | magnitude;
}

double float_from_bits(DType dtype, std::uint64_t bits) {
  const int mantissa = mantissa_bits(dtype);
  const std::uint64_t magnitude = bits & ~sign_bit(dtype);
  if (magnitude > infinity_bits(dtype)) return std::numeric_limits<double>::quiet_NaN();
  double value = std::numeric_limits<double>::infinity();
  if (magnitude < infinity_bits(dtype)) {
    const int field = std::max(static_cast<int>(magnitude >> mantissa), 1);
    const std::uint64_t steps = magnitude - (static_cast<std::uint64_t>(field - 1) << mantissa);
    value = std::ldexp(static_cast<double>(steps), field - exponent_bias(dtype) - mantissa);
  }
  return magnitude == bits ? value : -value;
}

template <typename Number>
std::uint64_t integer_to_bits(DType dtype, Number value) {
  if constexpr (std::is_floating_point_v<Number>) {
    if (value == std::trunc(value) && value >= -0x1p63 && value < 0x1p64) {
      return value < 0 ? integer_to_bits(dtype, static_cast<std::int64_t>(value))
                       : integer_to_bits(dtype, static_cast<std::uint64_t>(value));
    }
  } else if (std::cmp_greater_equal(value, lowest_integer(dtype)) &&
             std::cmp_less_equal(value, highest_integer(dtype))) {
    return static_cast<std::uint64_t>(value) & all_bits(dtype);
  }
  refuse("{} does not fit {}, which holds whole numbers from {} to {}", value, name_of(dtype),
         lowest_integer(dtype), highest_integer(dtype));
}

}  // namespace

std::size_t size_of(DType dtype) noexcept {
  return static_cast<std::size_t>(facts(dtype).bytes);
}

std::string_view name_of(DType dtype) noexcept {
  return static_cast<std::size_t>(dtype) < all_facts.size() ? facts(dtype).name : "invalid";
}

DType parse_dtype(std::string_view name) {
  const std::string folded = fold_name(name);
  std::vector<std::string_view> names;
  for (const Facts& entry : all_facts) {
    if (!folded.empty() && std::ranges::count(entry.folded_aliases, folded) > 0) {
      return static_cast<DType>(names.size());
    }
    names.push_back(entry.name);
  }
  return static_cast<DType>(find_name("dtype", name, names));
}

bool is_float(DType dtype) {
  return facts(dtype).kind == Kind::floating;
}

bool is_half(DType dtype) {
  return dtype == DType::f16 || dtype == DType::bf16;
}

bool is_8_bit(DType dtype) {
  return dtype == DType::u8 || dtype == DType::i8;
}

DType arithmetic_type(DType dtype) {
  return is_half(dtype) ? DType::f32 : dtype == DType::boolean ? DType::u8 : dtype;
}

bool is_signed_integer(DType dtype) {
  return facts(dtype).kind == Kind::signed_integer;
}

bool is_integer(DType dtype) {
  return is_signed_integer(dtype) || facts(dtype).kind == Kind::unsigned_integer;
}

int bytes_of(DType dtype) {
  return facts(dtype).bytes;
}

DType integer_type(int bytes, bool is_signed) {
  const Kind kind = is_signed ? Kind::signed_integer : Kind::unsigned_integer;
  const auto* found = std::ranges::find_if(
      all_facts, [&](const Facts& entry) { return entry.bytes == bytes && entry.kind == kind; });
  return static_cast<DType>(found - all_facts.data());
}

DType promote(DType left, DType right) {
  if (bytes_of(left) < bytes_of(right)) std::swap(left, right);
  if (left == right || right == DType::boolean) return left;
  if (left == DType::boolean) return right;
  if (is_float(left) != is_float(right)) return is_float(left) ? left : right;
  if (is_float(left)) return is_half(left) ? DType::f32 : left;
  if (is_signed_integer(left) == is_signed_integer(right) ||
      (is_signed_integer(left) && bytes_of(left) > bytes_of(right)))
    return left;
  if (bytes_of(left) == 8)
    refuse("no dtype holds all of {} and of {}; cast one first", name_of(left), name_of(right));
  return integer_type(2 * bytes_of(left), true);
}

DType word_type(DType dtype) {
  return integer_type(bytes_of(dtype), false);
}

int mantissa_bits(DType float_type) {
  return facts(float_type).mantissa_bits;
}

std::int64_t lowest_integer(DType dtype) {
  return is_signed_integer(dtype) ? -static_cast<std::int64_t>(highest_integer(dtype)) - 1 : 0;
}

std::uint64_t highest_integer(DType dtype) {
  if (dtype == DType::boolean) return 1;
  return is_signed_integer(dtype) ? all_bits(dtype) / 2 : all_bits(dtype);
}

std::uint64_t lowest_bits(DType dtype) {
  if (is_float(dtype)) return sign_bit(dtype) | infinity_bits(dtype);
  return is_signed_integer(dtype) ? sign_bit(dtype) : 0;
}

std::uint64_t to_bits(DType dtype, const Scalar& value) {
  return std::visit(
      [dtype](auto number) {
        return is_float(dtype) ? float_to_bits(dtype, static_cast<double>(number))
                               : integer_to_bits(dtype, number);
      },
      value);
}

Scalar from_bits(DType dtype, std::uint64_t bits) {
  if (is_float(dtype)) return float_from_bits(dtype, bits);
  if (!is_signed_integer(dtype)) return bits;
  return static_cast<std::int64_t>((bits & sign_bit(dtype)) != 0 ? bits | ~all_bits(dtype) : bits);
}

}  // namespace kiln
