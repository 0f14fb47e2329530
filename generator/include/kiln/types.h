#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <kiln/export.h>

namespace kiln {

inline constexpr std::size_t max_rank = 8;

enum class DType { boolean, u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64 };

KILN_API std::size_t size_of(DType dtype) noexcept;
KILN_API std::string_view name_of(DType dtype) noexcept;
/// Takes the usual spellings (`f32`, `Float32`, `half`, `QASYMM8`), and throws on any other.
KILN_API DType parse_dtype(std::string_view name);
/// The dtype in which the two meet, as in the array API standard. A float beside an integer keeps its dtype,
/// and f16 and bf16 meet in f32. It throws for u64 beside a signed integer.
KILN_API DType promote(DType left, DType right);

/// A stored value q stands for (q - zero_point) * scale.
struct Quantization {
  float scale = 1;
  std::int32_t zero_point = 0;

  bool operator==(const Quantization&) const = default;
};

/// A number, which is baked into the code, a name such as `"batch"` that gets its value at launch, or a
/// formula such as `"past + 1"`. One binary serves every value of a name, 0 and 1 included.
///
/// A name has letters of any script, digits, `_` and `.`, does not start with a digit, and keeps its case. It
/// is no part of a cache key. Formulas have `+ - * /`, parentheses, `min(a, b)` and `max(a, b)`. Division,
/// also written `div(a, b)`, rounds down and counts a negative dividend as 0.
///
/// Each name must stand alone in some input's dims, or be the only unknown of a sum or a product there. An
/// attribute of this type takes formulas in those names, and one that comes to 0 means 0, also in a reshape.
/// Strides and other attributes take only numbers.
///
/// A named extent does not broadcast: where it meets another name, or a number other than 1, the two must be
/// equal.
using Dim = std::variant<std::int64_t, std::string>;

/// A list of those, which a list of numbers converts to.
struct DimList : std::vector<Dim> {
  DimList() = default;
  DimList(std::initializer_list<Dim> dims) : vector(dims) {}
  DimList(const std::vector<std::int64_t>& dims) : vector(dims.begin(), dims.end()) {}  // NOLINT: meant.
};

/// Values for named extents.
using Sizes = std::map<std::string, std::int64_t>;

/// What a tensor holds and how it is laid out, in NumPy's order: the last dim is the innermost.
struct KILN_API TensorType {
  DType dtype = DType::f32;
  std::vector<std::int64_t> dims = {};
  std::vector<std::int64_t> strides = {};  ///< In elements. Empty means dense.
  std::optional<Quantization> quantization = {};
  /// Only in a descriptor's types: for each dim, its name or formula (the dim is then -1) or else nothing.
  /// Empty if all are numbers.
  std::vector<std::string> names = {};

  /// For example `named(DType::f32, {"batch", 768})`.
  static TensorType named(DType dtype, const DimList& dims);

  // These two are for types without names.
  std::int64_t element_count() const noexcept;
  /// From the first element to the end of the last: the room that the tensor needs in a buffer.
  std::size_t span_bytes() const noexcept;

  bool operator==(const TensorType&) const = default;
};

/// For example `f32[64, 4096]`, with strides and quantization if it has them.
KILN_API std::string to_string(const TensorType& type);

}  // namespace kiln
