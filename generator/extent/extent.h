// Whole numbers that may be known only at launch.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

namespace kiln {

/// A value for each name.
struct Bindings {
  std::span<const std::string> names;
  std::span<const std::int64_t> values;
};

/// A number, or a polynomial in atoms, which are never negative: names, and a few functions of extents.
/// Equal polynomials have one form. There is no `<`, since the answer may be unknown: ask `surely_at_most`
/// where correctness depends on it, and `typical` where only speed does.
/// Arithmetic refuses a result past 63 bits.
class Extent {
 public:
  struct Atom;
  struct Term {
    std::int64_t factor;
    std::vector<std::shared_ptr<const Atom>> atoms;
  };

  Extent(std::int64_t number = 0) : constant_(number) {}  // NOLINT(google-explicit-constructor)
  static Extent named(std::string name);
  static Extent of(const Term& term);

  bool is_fixed() const { return terms_ == nullptr; }
  /// Only for one that is fixed.
  std::int64_t number() const {
    if (!is_fixed()) fail_as_unknown();
    return constant_;
  }
  std::int64_t constant_term() const { return constant_; }
  std::span<const Term> terms() const { return is_fixed() ? std::span<const Term>{} : *terms_; }

  /// Allocates only to refuse.
  std::int64_t at(const Bindings& bindings) const { return is_fixed() ? constant_ : evaluated(bindings); }
  /// About its value if every name were `each`.
  std::int64_t typical(std::int64_t each = 1024) const { return is_fixed() ? constant_ : estimated(each); }

  bool is_multiple_of(std::int64_t divisor) const;
  /// For a stride, whose terms have one sign.
  bool is_negative() const { return (is_fixed() ? constant_ : terms_->front().factor) < 0; }
  Extent magnitude() const { return is_negative() ? -*this : *this; }
  /// For a count, which has no negative term: it is either 0 or at least this.
  std::int64_t least_above_zero() const;

  friend Extent operator+(const Extent& left, const Extent& right) {
    std::int64_t sum = 0;
    const bool is_plain = left.is_fixed() && right.is_fixed();
    return is_plain && !__builtin_add_overflow(left.constant_, right.constant_, &sum) ? sum
                                                                                      : left.plus(right);
  }
  friend Extent operator*(const Extent& left, const Extent& right) {
    std::int64_t product = 0;
    const bool is_plain = left.is_fixed() && right.is_fixed();
    return is_plain && !__builtin_mul_overflow(left.constant_, right.constant_, &product) ? product
                                                                                          : left.times(right);
  }
  Extent operator-() const { return *this * -1; }
  friend Extent operator-(const Extent& left, const Extent& right) { return left + -right; }
  Extent& operator+=(const Extent& other) { return *this = *this + other; }
  Extent& operator-=(const Extent& other) { return *this = *this - other; }
  Extent& operator*=(const Extent& other) { return *this = *this * other; }

  /// Whether they are written the same, so `!=` does not say that their values differ.
  friend bool operator==(const Extent& left, const Extent& right) {
    return left.constant_ == right.constant_ && (left.terms_ == right.terms_ || left.compare(right) == 0);
  }
  /// Some order, for maps.
  int compare(const Extent& other) const;

 private:
  Extent(std::int64_t constant, std::vector<Term> terms);
  Extent plus(const Extent& other) const;
  Extent times(const Extent& other) const;
  std::int64_t evaluated(const Bindings& bindings) const;
  std::int64_t estimated(std::int64_t each) const;
  [[noreturn]] void fail_as_unknown() const;

  std::int64_t constant_;
  std::shared_ptr<const std::vector<Term>> terms_;
};

struct Extent::Atom {
  enum class Kind {
    name,
    quotient,  ///< Rounded down. A dividend below 0 counts as 0, and a divisor below 1 as 1.
    smaller,
    excess,  ///< `left`, or 0 if that is more.
  };

  Kind kind;
  std::string text;
  Extent left = {};
  Extent right = {};
};

using Extents = std::vector<Extent>;

/// Orders extents, and lists of them, as keys.
struct ExtentOrder {
  bool operator()(const Extent& left, const Extent& right) const { return left.compare(right) < 0; }
  bool operator()(const Extents& left, const Extents& right) const;
};

/// Whether that holds whatever the names are. It may hold although this is false. It only compares the terms,
/// which settles most questions, since dims have no negative one.
bool surely_at_most(const Extent& small, const Extent& large);
inline bool surely_below(const Extent& small, const Extent& large) {
  return surely_at_most(small + 1, large);
}
inline bool may_equal(const Extent& left, const Extent& right) {
  return !surely_below(left, right) && !surely_below(right, left);
}

struct Division {
  Extent quotient;
  Extent remainder;  ///< The terms that the divisor does not go into.
};
/// Long division by a divisor that is not written as 0.
Division divide(const Extent& dividend, const Extent& divisor);
std::optional<Extent> exact_quotient(const Extent& dividend, const Extent& divisor);

// These take counts.
Extent floor_div(const Extent& count, const Extent& divisor);
Extent ceil_div(const Extent& count, const Extent& divisor);
/// 1, or 0 if the count is.
Extent any_of(const Extent& count);

/// The value, or 0 if that is more.
Extent excess(const Extent& value);
Extent smaller(const Extent& left, const Extent& right);
Extent larger(const Extent& left, const Extent& right);
/// A bound from above: the value without its negative terms.
Extent positive_part(const Extent& value);

bool are_fixed(const Extents& extents);
/// Only for extents that are fixed.
std::vector<std::int64_t> numbers_of(const Extents& extents);
inline Extents extents_of(const std::vector<std::int64_t>& numbers) {
  return {numbers.begin(), numbers.end()};
}

/// Appends the names that `names` lacks.
void add_names(const Extent& extent, std::vector<std::string>& names);

/// For example `64*batch*seq + past + 1`.
std::string to_string(const Extent& extent);

}  // namespace kiln

template <>
struct fmt::formatter<kiln::Extent> : fmt::formatter<std::string> {
  template <typename Context>
  auto format(const kiln::Extent& extent, Context& context) const {
    return fmt::formatter<std::string>::format(kiln::to_string(extent), context);
  }
};
