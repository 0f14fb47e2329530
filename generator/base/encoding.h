// The bytes of a text file, as editors and shells save them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kiln {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// The text in UTF-8, without a byte-order mark, and with LF for a lone CR. UTF-16 or UTF-32 without a mark
/// must start with two ASCII characters, and is refused if it is broken. Broken UTF-8 is left to the reader.
std::string decode_text(std::string_view bytes);

bool is_utf8(std::string_view text);
/// The bytes of the first character, or 0 if the text does not start with valid UTF-8.
std::size_t utf8_length(std::string_view text);

/// The first character, if it is past ASCII and shows as a blank or as nothing.
std::optional<char32_t> unseen_character(std::string_view text);

/// The bytes of the first character, if it is past ASCII and may be a letter of some script. It is 0 for one
/// that could be taken for a blank, a sign or a digit.
std::size_t foreign_letter_length(std::string_view text);

inline bool continues_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

}  // namespace kiln
