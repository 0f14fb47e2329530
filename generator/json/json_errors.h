// Tells people where their JSON is wrong, and the likely cause.
#pragma once

#include <string>
#include <string_view>

namespace kiln {

/// No word or number has one of these in it.
inline constexpr std::string_view json_delimiters = " \t\r\n,:[]{}/\"";

/// Finds lines and columns, which only errors need. Asking in the order of the text takes one pass in all.
class LineCounter {
 public:
  explicit LineCounter(std::string_view text) : text_(text) {}
  /// For example `line 3, column 11`. Columns count characters.
  std::string place_of(std::size_t offset);

 private:
  std::string_view text_;
  std::size_t offset_ = 0;
  std::size_t line_ = 1;
  std::size_t column_ = 1;
};

/// Refuses the token at `start`. `key` is the last one before it, or empty.
[[noreturn]] void refuse_token(std::string_view text, std::size_t start, LineCounter& lines,
                               std::string_view expected, std::string_view key = "");

}  // namespace kiln
