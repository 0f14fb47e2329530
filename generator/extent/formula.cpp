#include "generator/extent/formula.h"

#include <algorithm>
#include <charconv>

#include "generator/base/encoding.h"
#include "generator/base/fail.h"
#include "generator/base/names.h"

namespace kiln {
namespace {

bool is_numeral(char letter) {
  return letter >= '0' && letter <= '9';
}

/// Names may be in any script.
bool starts_name(std::string_view text) {
  const char first = text.empty() ? '\0' : text[0];
  return (first >= 'a' && first <= 'z') || (first >= 'A' && first <= 'Z') || first == '_' ||
         foreign_letter_length(text) > 0;
}

class FormulaReader {
 public:
  FormulaReader(std::string_view text, const std::function<Extent(std::string)>& meaning)
      : text_(text), rest_(text), meaning_(meaning) {}

  Extent read() && {
    Extent result = sum();
    if (!rest_.empty()) expected("+, -, * or /");
    return result;
  }

 private:
  [[noreturn]] void expected(std::string_view what) const {
    const std::string_view done = text_.substr(0, text_.size() - rest_.size());
    refuse(R"("{}" is not a name or a formula such as "past + 1": expected {} at character {}{})",
           excerpt(text_), what, std::ssize(done) - std::ranges::count_if(done, continues_character) + 1,
           utf8_length(rest_) > 1 ? "; write digits, signs and spaces in ASCII" : "");
  }

  void skip_blanks() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size())); }

  bool take(char sign) {
    skip_blanks();
    if (!rest_.starts_with(sign)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  Extent sum_before(char sign) {
    Extent result = sum();
    if (!take(sign)) expected(fmt::format("\"{}\"", sign));
    return result;
  }

  Extent sum() {
    constexpr int deepest = 512;
    if (++depth_ > deepest) refuse_at_limit("a formula is nested over the limit of {} deep", deepest);
    Extent result = take('-') ? -product() : product();
    while (true) {
      const bool subtracts = take('-');
      if (!subtracts && !take('+')) break;
      result += subtracts ? -product() : product();
    }
    --depth_;
    return result;
  }

  Extent quotient(const Extent& dividend, const Extent& divisor) const {
    if (divisor.is_fixed() && divisor.number() < 1 && !is_bound_) expected("a divisor of 1 or more");
    return floor_div(dividend, divisor);
  }

  Extent product() {
    Extent result = factor();
    while (true) {
      const bool divides = take('/');
      if (!divides && !take('*')) return result;
      result = divides ? quotient(result, factor()) : result * factor();
    }
  }

  Extent factor() {
    if (take('(')) return sum_before(')');
    if (starts_name(rest_)) return name_or_call();
    if (rest_.empty() || !is_numeral(rest_[0])) expected("a name or a whole number");
    std::int64_t number = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (error != std::errc()) expected("a number within 63 bits");
    rest_.remove_prefix(end - rest_.data());
    return number;
  }

  Extent name_or_call() {
    const char* const start = rest_.data();
    while (!rest_.empty() && (starts_name(rest_) || is_numeral(rest_[0]) || rest_[0] == '.'))
      rest_.remove_prefix(utf8_length(rest_));
    const std::string name(start, rest_.data());
    const std::string function = lower_case(name);
    if ((function != "min" && function != "max" && function != "div") || !take('(')) {
      Extent meant = meaning_(name);
      is_bound_ |= meant.is_fixed();
      return meant;
    }
    const Extent left = sum_before(',');
    const Extent right = sum_before(')');
    if (function == "div") return quotient(left, right);
    return function == "min" ? smaller(left, right) : larger(left, right);
  }

  std::string_view text_;
  std::string_view rest_;
  const std::function<Extent(std::string)>& meaning_;
  int depth_ = 0;
  /// A name has stood for a number, so a divisor of 0 may be one that was not written.
  bool is_bound_ = false;
};

}  // namespace

void check_formula_length(std::string_view text) {
  constexpr std::size_t longest = 32 * 1024;
  if (text.size() > longest) refuse_at_limit("a formula is over the limit of {} characters", longest);
}

Extent parse_extent(std::string_view text, const std::function<Extent(std::string)>& meaning) {
  check_formula_length(text);
  return FormulaReader(text, meaning).read();
}

Extent parse_written_extent(std::string_view text) {
  const std::function<Extent(std::string)> meaning = Extent::named;
  return FormulaReader(text, meaning).read();
}

std::string spell_terms(const Extent& extent, const std::function<std::string(const Extent::Atom&)>& atom,
                        std::string_view times) {
  std::string text;
  const auto add = [&](std::int64_t factor, std::vector<std::string> factors) {
    const std::string number = fmt::to_string(factor).substr(factor < 0 ? 1 : 0);
    if (number != "1" || factors.empty()) factors.insert(factors.begin(), number);
    const char* const sign = text.empty() ? (factor < 0 ? "-" : "") : (factor < 0 ? " - " : " + ");
    text += fmt::format("{}{}", sign, fmt::join(factors, times));
  };
  for (const Extent::Term& term : extent.terms()) {
    std::vector<std::string> factors(term.atoms.size());
    std::ranges::transform(term.atoms, factors.begin(), [&](const auto& each) { return atom(*each); });
    add(term.factor, std::move(factors));
  }
  if (text.empty() || extent.constant_term() != 0) add(extent.constant_term(), {});
  return text;
}

std::string to_string(const Extent& extent) {
  if (extent.is_fixed()) return fmt::to_string(extent.number());
  return spell_terms(
      extent, [](const Extent::Atom& atom) { return atom.text; }, "*");
}

}  // namespace kiln
