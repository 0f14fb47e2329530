#include "generator/json/json_parser.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include <nlohmann/json.hpp>

#include "generator/base/encoding.h"
#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "generator/json/limits.h"

namespace kiln {
namespace {

constexpr std::size_t max_depth = 64;
// No key or object that Kiln knows comes near these. They bound the search for a repeated key.
constexpr std::size_t max_keys = 256;
constexpr std::size_t longest_key = 256;
// These take some 100 MB. Before more are built, the whole value is checked against the limits.
constexpr std::size_t most_unchecked_values = 1'000'000;
// Keys count too. That is 80 for each node of the largest graph, and keeps tiny objects under 1 GiB.
constexpr std::size_t max_values = 8'000'000;

bool is_utf8(std::string_view text) {
  while (const std::size_t length = utf8_length(text)) text.remove_prefix(length);
  return text.empty();
}

/// Nothing if the token is not a sound string.
std::optional<std::string> unquoted(std::string_view token) {
  if (token.size() < 2 || token.front() != '"' || token.back() != '"') return std::nullopt;
  const std::string_view inside = token.substr(1, token.size() - 2);
  if (std::ranges::all_of(inside,
                          [](unsigned char byte) { return byte >= ' ' && byte < 0x80 && byte != '\\'; }))
    return std::string(inside);
  Json value = Json::parse(token, nullptr, false);
  return value.is_string() ? std::optional(std::move(value.get_ref<std::string&>())) : std::nullopt;
}

template <typename Integer>
std::optional<Json> exact_integer(std::string_view word) {
  Integer number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  const std::string_view fraction = word.substr(end - word.data());
  const bool is_whole =
      fraction.empty() || (fraction.starts_with(".0") && fraction.find_first_not_of('0', 1) == fraction.npos);
  return error == std::errc() && is_whole ? std::optional<Json>(number) : std::nullopt;
}

/// A number, `true`, `false` or `null`.
std::optional<Json> word_value(std::string_view word) {
  // Read as a float, a long `3.0` would lose digits. Leading zeros and -0.0 are left to the library.
  const bool starts_with_zero = word.starts_with("-0") || (word.size() > 1 && word.starts_with('0'));
  if (!starts_with_zero) {
    if (auto number =
            word.starts_with('-') ? exact_integer<std::int64_t>(word) : exact_integer<std::uint64_t>(word))
      return number;
  }
  constexpr std::size_t longest = 4096;
  if (word.size() > longest ||
      !std::ranges::all_of(word, [](unsigned char byte) { return byte > 0x20 && byte < 0x80; }))
    return std::nullopt;
  Json value = Json::parse(lower_case(word), nullptr, false);
  return value.is_discarded() ? std::nullopt : std::optional(std::move(value));
}

/// The likely cause of a token that JSON does not have, or nothing.
std::string_view advice_on(std::string_view token) {
  if (token.starts_with('\0')) return "a NUL byte is not text";
  if (token.starts_with("/*")) return "the comment is never closed";
  if (!token.starts_with('"') && std::ranges::any_of(token, [](unsigned char byte) { return byte < ' '; }))
    return token.size() > 1 ? "that is binary data, not text" : "delete that control character";
  if (!is_utf8(token)) return "save the file as UTF-8";
  if (token.starts_with('"')) {
    if (unquoted(token)) return "";
    if (token.size() < 2 || !token.ends_with('"')) return "the string is not closed on its line";
    return R"(in a string, write a backslash as \\ and a tab as \t)";
  }
  if (token.starts_with('#')) return "a comment starts with //";
  if (token.starts_with("\xC2\xA0")) return "that is a no-break space";
  if (unseen_character(token)) return "delete that invisible character";
  if (token.starts_with("\u2212") || token.starts_with("\u2013")) return "write a minus as -";
  if (token.starts_with("```")) return "delete the Markdown fence";
  if (token.starts_with('\'') || token.starts_with("\xE2\x80\x9C") || token.starts_with("\xE2\x80\x98"))
    return "text goes in straight double quotes";
  const std::string word = fold_name(token.substr(0, 16));
  if (word == "nan" || word == "inf" || word == "infinity")
    return R"(write "nan", "inf" or "-inf", in quotes)";
  if (word == "none") return "write null";
  if (word_value(token)) return "";
  if (token.find_first_of("0123456789+-.") == 0) return "numbers look like 7, -0.5 or 1e-5, and fit a double";
  return !word.empty() && word[0] >= 'a' && word[0] <= 'z' ? "text goes in double quotes" : "";
}

void check_depth(const JsonTokens& tokens, LineCounter& lines, std::size_t depth) {
  if (depth < max_depth) return;
  refuse("{}: the JSON is nested deeper than the limit of {}", lines.place_of(tokens.offset()), max_depth);
}

/// Passes over a value without building it, and adds what it holds to `values`. Returns false at bad syntax,
/// which is left to the parser.
bool skim_value(JsonTokens& tokens, LineCounter& lines, std::size_t depth, std::string_view key,
                std::size_t& values) {
  ++values;
  const std::size_t start = tokens.offset();
  const bool is_list = tokens.is_at('[');
  const bool is_nested = is_list || tokens.is_at('{');
  if (is_nested) check_depth(tokens, lines, depth);
  tokens.advance();
  if (!is_nested) return true;
  const char closer = is_list ? ']' : '}';
  std::size_t count = 0;
  bool is_sound = true;
  for (std::string item_key; is_sound && !tokens.take(closer); ++count) {
    if (!is_list) {
      ++values;
      item_key = unquoted(tokens.token()).value_or("");
      tokens.advance();
      if (!tokens.take(':')) return false;
    }
    is_sound =
        skim_value(tokens, lines, depth + 1, item_key, values) && (tokens.take(',') || tokens.is_at(closer));
  }
  try {
    // A short list that lacks its bracket has been miscounted.
    if (is_list && (is_sound || count > max_graph_nodes)) check_list_length(key, count);
  } catch (const Error& error) {
    refuse_at_limit("{}: {}", lines.place_of(start), error.what());
  }
  return is_sound;
}

void check_limits(JsonTokens tokens, LineCounter& lines, std::size_t depth) {
  const std::size_t start = tokens.offset();
  std::size_t values = 0;
  skim_value(tokens, lines, depth, "", values);
  if (values > max_values)
    refuse_at_limit("{}: {} keys and values are over the limit of {}", lines.place_of(start), values,
                    max_values);
}

class ValueParser {
 public:
  ValueParser(JsonTokens& tokens, LineCounter& lines, std::size_t depth)
      : tokens_(tokens), lines_(lines), start_(tokens), start_depth_(depth) {}

  /// `key` is the innermost one around the value.
  Json value(std::size_t depth, std::string_view key) {
    if (++values_ == most_unchecked_values) check_limits(start_, lines_, start_depth_);
    if (tokens_.is_at('[') || tokens_.is_at('{')) {
      check_depth(tokens_, lines_, depth);
      return tokens_.is_at('[') ? list(depth + 1, key) : object(depth + 1, key);
    }
    if (tokens_.is_at('"')) return text("a value", key);
    std::optional<Json> word = word_value(tokens_.token());
    if (!word) refuse_token(tokens_, lines_, "a value", key);
    tokens_.advance();
    return std::move(*word);
  }

 private:
  [[noreturn]] void refuse_here(std::string_view message) {
    refuse("{}: {}", lines_.place_of(tokens_.offset()), message);
  }

  std::string text(std::string_view expected, std::string_view key) {
    std::optional<std::string> inside = unquoted(tokens_.token());
    if (!inside) refuse_token(tokens_, lines_, expected, key);
    tokens_.advance();
    return std::move(*inside);
  }

  Json list(std::size_t depth, std::string_view key) {
    Json::array_t items;
    for (tokens_.advance(); !tokens_.take(']');) {
      items.push_back(value(depth, key));
      if (!tokens_.take(',') && !tokens_.is_at(']')) refuse_token(tokens_, lines_, R"("," or "]")", key);
    }
    return items;
  }

  Json object(std::size_t depth, std::string_view outer_key) {
    Json::object_t members;
    std::string_view last_key = outer_key;
    for (tokens_.advance(); !tokens_.take('}');) {
      const JsonTokens at_key = tokens_;
      const std::string key = text(R"(a key or "}")", last_key);
      if (std::optional<std::string> complaint = complaint_about(key, members)) {
        tokens_ = at_key;
        refuse_here(*complaint);
      }
      if (!tokens_.take(':')) refuse_token(tokens_, lines_, R"(":")", key);
      last_key = members.emplace(key, value(depth, key)).first->first;
      if (!tokens_.take(',') && !tokens_.is_at('}')) refuse_token(tokens_, lines_, R"("," or "}")", key);
    }
    return members;
  }

  static std::optional<std::string> complaint_about(const std::string& key, const Json::object_t& earlier) {
    if (earlier.size() == max_keys) return fmt::format("an object's keys are over the limit of {}", max_keys);
    if (key.size() > longest_key) return fmt::format("a key is over the limit of {} characters", longest_key);
    for (const auto& member : earlier) {
      if (!is_same_name(key, member.first)) continue;
      return fmt::format("the key \"{}\" is given twice{}", excerpt(key),
                         key == member.first ? "" : fmt::format(", first as \"{}\"", excerpt(member.first)));
    }
    return std::nullopt;
  }

  JsonTokens& tokens_;
  LineCounter& lines_;
  JsonTokens start_;
  std::size_t start_depth_;
  std::size_t values_ = 0;
};

/// Passes over the text of `value`, unless `part` is in it.
std::optional<std::size_t> find_part(const Json* part, const Json& value, JsonTokens& tokens) {
  if (&value == part) return tokens.offset();
  tokens.advance();
  if (!value.is_structured()) return std::nullopt;
  for (std::size_t i = 0; i < value.size(); ++i) {
    const Json& item = value.is_array() ? value[i] : value.at(unquoted(tokens.token()).value_or(""));
    if (value.is_object() && &item != part) {
      tokens.advance();
      tokens.take(':');
    }
    if (const std::optional<std::size_t> offset = find_part(part, item, tokens)) return offset;
    tokens.take(',');
  }
  tokens.advance();
  return std::nullopt;
}

}  // namespace

std::string LineCounter::place_of(std::size_t offset) {
  if (offset < offset_) *this = LineCounter(text_);
  for (const char* const letters = text_.data(); offset_ < offset; ++offset_) {
    const char letter = letters[offset_];
    if (letter == '\n' || letter == '\r') {
      if (letter == '\r' || offset_ == 0 || letters[offset_ - 1] != '\r') ++line_;
      column_ = 1;
    } else if (!continues_character(letter)) {
      ++column_;
    }
  }
  return fmt::format("line {}, column {}", line_, column_);
}

Json take_json_value(JsonTokens& tokens, LineCounter& lines, std::size_t depth) {
  return ValueParser(tokens, lines, depth).value(depth, "");
}

void refuse_token(const JsonTokens& tokens, LineCounter& lines, std::string_view expected,
                  std::string_view key) {
  const std::string_view token = tokens.token();
  const std::string_view advice = token.empty() ? "" : advice_on(token);
  const bool is_sign = token.find_first_of(",:[]{}") == 0;
  refuse("invalid JSON at {}{}: expected {}, found {}{}{}", lines.place_of(tokens.offset()),
         key.empty() ? "" : fmt::format(", after the key \"{}\"", excerpt(key)), expected,
         token.empty() ? "nothing more"
         : is_sign     ? fmt::format("\"{}\"", token)
                       : excerpt(token),
         advice.empty() ? "" : "; ", advice);
}

std::size_t offset_of(const Json* part, const Json& whole, JsonTokens tokens) {
  const std::size_t start = tokens.offset();
  return find_part(part, whole, tokens).value_or(start);
}

}  // namespace kiln
