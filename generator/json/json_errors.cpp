#include "generator/json/json_errors.h"

#include <algorithm>

#include "generator/base/encoding.h"
#include "generator/base/fail.h"
#include "generator/base/names.h"

namespace kiln {
namespace {

/// A string, a sign or a word. A string that lacks its closing quote ends with its line.
std::string_view first_token(std::string_view text) {
  if (text.starts_with("/*")) return text;
  if (!text.starts_with('"'))
    return text.substr(0, std::max<std::size_t>(text.find_first_of(json_delimiters), 1));
  const std::size_t end = text.find_first_of("\"\r\n", 1);
  return text.substr(0, end != text.npos && text[end] == '"' ? end + 1 : end);
}

/// The likely cause of a token that JSON does not have, or nothing.
std::string_view advice_on(std::string_view token) {
  const auto is_control = [](unsigned char byte) { return byte < ' '; };
  if (token.starts_with('\0')) return "a NUL byte is not text";
  if (token.starts_with("/*")) return "the comment is never closed";
  if (!token.starts_with('"') && std::ranges::any_of(token, is_control))
    return token.size() > 1 ? "that is binary data, not text" : "delete that control character";
  if (!is_utf8(token)) return "save the file as UTF-8";
  if (token.starts_with('"')) {
    if (token.size() < 2 || !token.ends_with('"')) return "the string is not closed on its line";
    return token.find_first_of("\\\t") == token.npos
               ? ""
               : R"(in a string, write a backslash as \\ and a tab as \t)";
  }
  if (token.starts_with('#')) return "a comment starts with //";
  if (token.starts_with("\u00A0")) return "that is a no-break space";
  if (unseen_character(token)) return "delete that invisible character";
  if (token.starts_with("\u2212") || token.starts_with("\u2013")) return "write a minus as -";
  if (token.starts_with("```")) return "delete the Markdown fence";
  if (token.starts_with('\'') || token.starts_with("\u201C") || token.starts_with("\u2018"))
    return "text goes in straight double quotes";
  const std::string word = fold_name(token.substr(0, 16));
  if (word == "nan" || word == "inf" || word == "infinity")
    return R"(write "nan", "inf" or "-inf", in quotes)";
  if (word == "none") return "write null";
  if (word == "true" || word == "false" || word == "null")
    return word == token ? "" : "write that in lower case";
  if (token.find_first_not_of("0123456789") == token.npos) return "";
  if (token.find_first_of("0123456789+-.") == 0) return "numbers look like 7, -0.5 or 1e-5, and fit a double";
  return !word.empty() && word[0] >= 'a' && word[0] <= 'z' ? "text goes in double quotes" : "";
}

}  // namespace

std::string LineCounter::place_of(std::size_t offset) {
  if (offset < offset_) *this = LineCounter(text_);
  for (const char letter : text_.substr(offset_, offset - offset_)) {
    line_ += letter == '\n' ? 1 : 0;
    column_ = letter == '\n' ? 1 : column_ + (continues_character(letter) ? 0 : 1);
  }
  offset_ = offset;
  return fmt::format("line {}, column {}", line_, column_);
}

void refuse_token(std::string_view text, std::size_t start, LineCounter& lines, std::string_view expected,
                  std::string_view key) {
  const std::string_view token = first_token(text.substr(start));
  const std::string_view advice = token.empty() ? "" : advice_on(token);
  const bool is_sign = token.find_first_of(",:[]{}") == 0;
  refuse("invalid JSON at {}{}: expected {}, found {}{}{}", lines.place_of(start),
         key.empty() ? "" : fmt::format(", after the key \"{}\"", excerpt(key)), expected,
         token.empty() ? "nothing more"
         : is_sign     ? fmt::format("\"{}\"", token)
                       : excerpt(token),
         advice.empty() ? "" : "; ", advice);
}

}  // namespace kiln
