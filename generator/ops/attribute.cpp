#include "generator/ops/attribute.h"

#include <cmath>

#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "generator/extent/formula.h"

namespace kiln {
namespace {

[[noreturn]] void refuse_value(const Attribute& attribute, std::string_view expected,
                               const AttributeValue& value) {
  const auto shown = []<typename Held>(const Held& held) -> std::string {
    if constexpr (std::is_arithmetic_v<Held>) return fmt::to_string(held);
    if constexpr (std::is_same_v<Held, std::string>) return fmt::format("\"{}\"", excerpt(held));
    return "a list";
  };
  refuse("{}: expected {}, found {}", attribute.name, expected, std::visit(shown, value));
}

std::int64_t whole_value(const Attribute& attribute, const AttributeValue& value) {
  const std::optional<Scalar> number = as_scalar(value);
  if (!number) refuse_value(attribute, "a whole number", value);
  return with_context(attribute.name,
                      [&] { return static_cast<std::int64_t>(to_bits(DType::i64, *number)); });
}

AttributeValue accept_number(const Attribute& attribute, const AttributeValue& value) {
  const std::optional<Scalar> number = as_scalar(value);
  if (!number) refuse_value(attribute, "a number", value);
  const auto check = [&](auto held) {
    if (attribute.most && !(held >= *attribute.least && held <= *attribute.most))
      refuse("{} must be from {} to {}, not {}", attribute.name, *attribute.least, *attribute.most, held);
    if (attribute.least && !(held >= *attribute.least))
      refuse("{} must be {} or more, not {}", attribute.name, *attribute.least, held);
  };
  if (const auto* real = std::get_if<double>(&value)) check(*real);
  if (const auto* whole = std::get_if<std::int64_t>(&value)) check(*whole);
  return value;
}

std::vector<double> accept_reals(const Attribute& attribute, const AttributeValue& value) {
  std::vector<double> numbers;
  if (const auto* reals = std::get_if<std::vector<double>>(&value)) {
    numbers = *reals;
  } else if (const auto* wholes = std::get_if<Extents>(&value); wholes != nullptr && are_fixed(*wholes)) {
    for (const Extent& whole : *wholes) numbers.push_back(static_cast<double>(whole.number()));
  } else if (const std::optional<Scalar> number = as_scalar(value)) {
    numbers.push_back(std::visit([](auto held) { return static_cast<double>(held); }, *number));
  } else {
    refuse_value(attribute, "numbers without names", value);
  }
  attribute.check_length(numbers.size());
  return numbers;
}

Extents whole_values(const Attribute& attribute, const std::vector<double>& reals) {
  Extents numbers;
  for (const double real : reals) {
    if (real != std::trunc(real)) refuse_value(attribute, "a whole number", real);
    numbers.emplace_back(whole_value(attribute, real));
  }
  return numbers;
}

}  // namespace

Attribute Attribute::required() const {
  Attribute changed = *this;
  changed.is_required = true;
  return changed;
}

Attribute Attribute::by_default(const AttributeValue& value) const {
  Attribute changed = *this;
  changed.fallback = value;
  return changed;
}

Attribute Attribute::from(std::int64_t low, std::optional<std::int64_t> high) const {
  Attribute changed = *this;
  changed.least = low;
  changed.most = high;
  return changed;
}

Attribute Attribute::for_each_tensor() const {
  Attribute changed = *this;
  changed.longest = max_tensors;
  return changed;
}

void Attribute::check_length(std::size_t count) const {
  if (count <= longest) return;
  refuse_at_limit("{}: {} entries are over the limit of {}{}", name, count, longest,
                  longest == max_rank ? " on the rank" : "");
}

AttributeValue Attribute::accept(AttributeValue value) const {
  const auto* truth = std::get_if<bool>(&value);
  const auto* word = std::get_if<std::string>(&value);
  switch (kind) {
    case Kind::flag: {
      const auto* number = std::get_if<std::int64_t>(&value);
      if (number != nullptr && (*number == 0 || *number == 1)) return *number == 1;
      if (truth == nullptr) refuse_value(*this, "true or false", value);
      return value;
    }
    case Kind::integer: return accept_number(*this, whole_value(*this, value));
    case Kind::integers:
    case Kind::extents: {
      if (word != nullptr && kind == Kind::extents)
        return Extents{with_context(name, [&] { return parse_extent(*word); })};
      if (const auto* reals = std::get_if<std::vector<double>>(&value))
        return accept(whole_values(*this, *reals));
      const auto* list = std::get_if<Extents>(&value);
      if (list == nullptr) return Extents{whole_value(*this, value)};
      check_length(list->size());
      if (kind == Kind::integers && !are_fixed(*list))
        refuse("{}: expected whole numbers, found [{}]", name,
               excerpt(fmt::to_string(fmt::join(*list, ", "))));
      return value;
    }
    case Kind::element: return truth != nullptr ? std::int64_t{*truth} : accept_number(*this, value);
    case Kind::real: return accept_number(*this, value);
    case Kind::reals: return accept_reals(*this, value);
    case Kind::choice:
    case Kind::dtype:
      if (word == nullptr) refuse_value(*this, "a string", value);
      return std::string(kind == Kind::dtype ? name_of(parse_dtype(*word))
                                             : choices[find_name(name, *word, choices)]);
  }
  return value;
}

namespace attribute {

using Kind = Attribute::Kind;

Attribute flag(std::string_view name, std::string_view doc) {
  return {name, Kind::flag, doc, false};
}

Attribute integer(std::string_view name, std::string_view doc) {
  return {name, Kind::integer, doc};
}

Attribute integers(std::string_view name, std::string_view doc) {
  return {name, Kind::integers, doc};
}

Attribute extents(std::string_view name, std::string_view doc) {
  return {name, Kind::extents, doc};
}

Attribute real(std::string_view name, double fallback, std::string_view doc) {
  return {name, Kind::real, doc, fallback};
}

Attribute reals(std::string_view name, std::string_view doc) {
  return {name, Kind::reals, doc};
}

Attribute element(std::string_view name, std::string_view doc) {
  return {name, Kind::element, doc};
}

Attribute choice(std::string_view name, std::vector<std::string_view> choices, std::string_view doc) {
  std::string first(choices.front());
  return {name, Kind::choice, doc, std::move(first), std::move(choices)};
}

Attribute dtype(std::string_view name, std::string_view doc) {
  return {name, Kind::dtype, doc};
}

Attribute axis(std::optional<std::int64_t> fallback, std::string_view doc) {
  return fallback ? integer("axis", doc).by_default(*fallback) : integer("axis", doc).required();
}

}  // namespace attribute

std::optional<Scalar> as_scalar(const AttributeValue& value) {
  if (const auto* number = std::get_if<std::int64_t>(&value)) return *number;
  if (const auto* number = std::get_if<std::uint64_t>(&value)) return *number;
  if (const auto* number = std::get_if<double>(&value)) return *number;
  return std::nullopt;
}

AttributeValue as_attribute(const Scalar& number) {
  return std::visit([](auto held) { return AttributeValue(held); }, number);
}

}  // namespace kiln
