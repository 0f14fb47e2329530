#include "generator/base/encoding.h"

#include <algorithm>
#include <array>
#include <span>

#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>

#include "generator/base/fail.h"

namespace kiln {
namespace {

struct TextSink {
  using Ch = char;
  void Put(char byte) { text += byte; }
  std::string text;
};

struct CharacterRange {
  char32_t first;
  char32_t last;
};

constexpr std::array<CharacterRange, 7> unseen_ranges{{{0x80, 0xA0},
                                                       {0xAD, 0xAD},
                                                       {0x2000, 0x200F},
                                                       {0x2028, 0x202F},
                                                       {0x205F, 0x206F},
                                                       {0x3000, 0x3000},
                                                       {0xFEFF, 0xFEFF}}};

constexpr std::array<CharacterRange, 6> sign_ranges{{{0xB7, 0xB7},        // The middle dot
                                                     {0xD7, 0xD7},        // Times
                                                     {0xF7, 0xF7},        // Divided by
                                                     {0x2010, 0x205E},    // Dashes and quotes
                                                     {0x2200, 0x22FF},    // Mathematics, with its minus
                                                     {0xFF01, 0xFF20}}};  // Full-width digits and signs

bool is_within(std::span<const CharacterRange> ranges, char32_t character) {
  return std::ranges::any_of(ranges, [character](CharacterRange range) {
    return character >= range.first && character <= range.last;
  });
}

struct Character {
  char32_t code = 0;
  std::size_t length = 0;
};

/// Zeros if the text does not start with valid UTF-8.
Character first_character(std::string_view text) {
  rapidjson::MemoryStream stream(text.data(), text.size());
  unsigned code = 0;
  return rapidjson::UTF8<>::Decode(stream, &code) ? Character{code, stream.Tell()} : Character{};
}

}  // namespace

std::string decode_text(std::string_view bytes) {
  rapidjson::MemoryStream stream(bytes.data(), bytes.size());
  rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> units(stream);
  TextSink sink;
  std::string& text = sink.text;
  if (units.GetType() == rapidjson::kUTF8) {
    text = bytes.substr(units.HasBOM() ? byte_order_mark.size() : 0);
  } else {
    while (units.Peek() != 0 || stream.Tell() < bytes.size()) {
      if (!rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, rapidjson::UTF8<>>::Transcode(units, sink))
        refuse("the text has half a character at line {}", std::ranges::count(text, '\n') + 1);
    }
  }
  for (std::size_t at = 0; (at = text.find('\r', at)) != text.npos; ++at) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
  return std::move(text);
}

bool is_utf8(std::string_view text) {
  while (const std::size_t length = utf8_length(text)) text.remove_prefix(length);
  return text.empty();
}

std::size_t utf8_length(std::string_view text) {
  return first_character(text).length;
}

std::optional<char32_t> unseen_character(std::string_view text) {
  const char32_t character = first_character(text).code;
  return is_within(unseen_ranges, character) ? std::optional(character) : std::nullopt;
}

std::size_t foreign_letter_length(std::string_view text) {
  const char32_t character = first_character(text).code;
  const bool is_letter =
      character >= 0x80 && !is_within(unseen_ranges, character) && !is_within(sign_ranges, character);
  return is_letter ? utf8_length(text) : 0;
}

}  // namespace kiln
