#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <kiln/options.h>

#include "generator/extent/extent.h"

namespace kiln {

/// The most inputs or outputs of a descriptor.
inline constexpr int max_tensors = 4096;

/// Nothing, or a value in the form that its attribute's kind gives it.
using AttributeValue = std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::string,
                                    Extents, std::vector<double>>;

/// One of an op's settings, as the op's definition declares it.
struct Attribute {
  enum class Kind {
    flag,      ///< A bool.
    integer,   ///< An i64.
    integers,  ///< Extents that are all numbers.
    extents,   ///< Extents, which may have names.
    real,      ///< A number that the op rounds to f32.
    reals,     ///< A list of those.
    element,   ///< A number for a tensor to hold, which may need all 64 bits.
    choice,    ///< One of `choices`, as it is spelled there.
    dtype,     ///< A dtype's name.
  };

  std::string_view name;
  Kind kind;
  std::string_view doc;
  AttributeValue fallback = {};
  std::vector<std::string_view> choices = {};
  bool is_required = false;
  /// For a list these bound each number in the schema, and the op checks them, since it may have formulas.
  std::optional<std::int64_t> least = {};
  std::optional<std::int64_t> most = {};
  std::size_t longest = max_rank;

  bool is_list() const { return kind == Kind::integers || kind == Kind::extents || kind == Kind::reals; }

  // Each of these returns a changed copy.
  Attribute required() const;
  Attribute by_default(const AttributeValue& value) const;
  Attribute from(std::int64_t low, std::optional<std::int64_t> high = {}) const;
  /// For a list that has an entry for each tensor, and not for each axis.
  Attribute for_each_tensor() const;

  /// Refuses a list of that many entries if it is over the limit.
  void check_length(std::size_t count) const;
  /// The value in this kind's form, or a refusal. A lone number or formula counts as a list of one, 3.0 as 3,
  /// and 0 or 1 as a flag.
  AttributeValue accept(AttributeValue value) const;
};

namespace attribute {

/// False by default.
Attribute flag(std::string_view name, std::string_view doc);
Attribute integer(std::string_view name, std::string_view doc);
Attribute integers(std::string_view name, std::string_view doc);
Attribute extents(std::string_view name, std::string_view doc);
Attribute real(std::string_view name, double fallback, std::string_view doc);
Attribute reals(std::string_view name, std::string_view doc);
Attribute element(std::string_view name, std::string_view doc);
/// `choices` are in the order of their enum, and the first is the default.
Attribute choice(std::string_view name, std::vector<std::string_view> choices, std::string_view doc);
Attribute dtype(std::string_view name, std::string_view doc);
/// Required if it has no fallback.
Attribute axis(std::optional<std::int64_t> fallback, std::string_view doc);

}  // namespace attribute

/// Nothing unless the value is a number.
std::optional<Scalar> as_scalar(const AttributeValue& value);
AttributeValue as_attribute(const Scalar& number);

}  // namespace kiln
