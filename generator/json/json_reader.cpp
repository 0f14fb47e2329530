#include "generator/json/json_reader.h"

#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

// RapidJSON 1.1 adds an offset to a null pointer to see that an empty stack has no room.
#ifdef __clang__
#pragma clang attribute push(__attribute__((no_sanitize("pointer-overflow"))), apply_to = function)
#endif
#include <rapidjson/reader.h>
#ifdef __clang__
#pragma clang attribute pop
#endif

#include "generator/base/encoding.h"
#include "generator/base/names.h"
#include "generator/json/limits.h"

namespace kiln {
namespace {

constexpr std::size_t max_depth = 64;
// No key or object that Kiln knows comes near these. They bound the search for a repeated key.
constexpr std::size_t max_keys = 256;
constexpr std::size_t longest_key = 256;
// These take some 100 MB. With fewer, a long list is left to whoever reads it, who can say more of its place.
constexpr std::size_t most_unchecked_values = 1'000'000;
// Keys count too. That is 80 for each node of the largest graph, and keeps tiny objects under 1 GiB.
constexpr std::size_t max_values = 8'000'000;

// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): that is how a handler takes an event.
/// Takes the events of RapidJSON's reader. It builds the value only if it has a `root` to put it in.
class JsonHandler : public rapidjson::BaseReaderHandler<> {
 public:
  JsonHandler(std::string_view text, std::size_t offset, LineCounter& lines, JsonScan& scan, Json* root)
      : text_(text),
        stream_(text.data(), text.size()),
        begin_(offset),
        lines_(lines),
        scan_(scan),
        root_(root) {
    stream_.src_ += offset;
    for (const kiln::Key& key : scan.wanted) {
      wanted_.push_back(key.name);
      if (key.item) wanted_.push_back(fmt::to_string(*key.item));
    }
  }
  ~JsonHandler() { scan_.end = offset(); }

  rapidjson::ParseResult parse() {
    using namespace rapidjson;
    constexpr unsigned flags = kParseCommentsFlag | kParseTrailingCommasFlag | kParseValidateEncodingFlag |
                               kParseNumbersAsStringsFlag | kParseStopWhenDoneFlag;
    return Reader().Parse<flags>(stream_, *this);
  }

  bool Null() { return add(nullptr); }
  bool Bool(bool truth) { return add(truth); }
  bool String(const char* text, std::size_t length, bool /*copies*/) { return add(checked({text, length})); }
  bool RawNumber(const char* text, std::size_t length, bool /*copies*/) {
    const std::optional<Scalar> number = root_ != nullptr ? parse_number({text, length}) : Scalar();
    if (!number) refuse_token(text_, token_start(), lines_, "a value");
    return std::visit([this](auto held) { return add(held); }, *number);
  }
  bool StartArray() { return open(true); }
  bool StartObject() { return open(false); }
  bool EndArray(std::size_t count) {
    const Level list = std::move(levels_.back());
    levels_.pop_back();
    try {
      if (long_list_.empty() && (!levels_.empty() || !scan_.entries))
        check_list_length(levels_.empty() || levels_.back().is_list ? "" : list.key, count);
    } catch (const Error& error) {
      long_list_ = error.what();
      long_list_start_ = list.start;
    }
    return end_value();
  }
  bool EndObject(std::size_t /*count*/) {
    levels_.pop_back();
    return end_value();
  }
  bool Key(const char* text, std::size_t length, bool /*copies*/) {
    Level& object = levels_.back();
    if (object.keys.size() == max_keys)
      refuse_here(fmt::format("an object's keys are over the limit of {}", max_keys));
    if (length > longest_key)
      refuse_here(fmt::format("a key is over the limit of {} characters", longest_key));
    const std::string& key = object.key = checked({text, length});
    for (const std::string& earlier : object.keys) {
      if (!is_same_name(key, earlier)) continue;
      refuse_here(fmt::format("the key \"{}\" is given twice{}", excerpt(key),
                              key == earlier ? "" : fmt::format(", first as \"{}\"", excerpt(earlier))));
    }
    object.keys.push_back(key);
    ++values_;
    if (object.is_wanted) match(key);
    return true;
  }

  bool has_started() const { return has_started_; }

  [[noreturn]] void refuse_syntax(const rapidjson::ParseResult& error) {
    const auto [start, expected] = fault_of(error);
    if (!has_started_) scan_.start = start;
    refuse_token(text_, start, lines_, expected, levels_.empty() ? "" : levels_.back().key);
  }

 private:
  /// A list or an object that is open.
  struct Level {
    bool is_list;
    std::size_t start;
    Json* value;
    /// Its last, or else the one around it.
    std::string key;
    /// Whether the wanted path leads into it, and into its latest member.
    bool is_wanted;
    bool is_member_wanted = false;
    std::size_t items = 0;
    std::vector<std::string> keys = {};
  };

  std::size_t offset() const { return stream_.Tell(); }
  std::size_t word_start(std::size_t inside) const {
    return text_.substr(0, inside).find_last_of(json_delimiters) + 1;
  }
  /// Only the opening quote has no backslash before it.
  std::size_t string_start(std::size_t inside) const {
    do inside = text_.rfind('"', inside - 1);
    while (inside > 0 && text_[inside - 1] == '\\');
    return inside;
  }
  /// Of the token that has just been read.
  std::size_t token_start() const {
    const std::size_t last = offset() - 1;
    if (text_[last] == '"') return string_start(last);
    return text_[last] == '[' || text_[last] == '{' ? last : word_start(last);
  }
  [[noreturn]] void refuse_here(std::string_view message) const {
    refuse("{}: {}", lines_.place_of(token_start()), message);
  }

  /// An escape may stand for half a character.
  std::string_view checked(std::string_view text) const {
    if (text.find('\xED') != text.npos && !is_utf8(text))
      refuse_token(text_, token_start(), lines_, "a string");
    return text;
  }

  /// Where the token at fault starts, and what was expected there.
  std::pair<std::size_t, std::string_view> fault_of(const rapidjson::ParseResult& error) const {
    using namespace rapidjson;
    const std::size_t at = error.Offset();
    switch (error.Code()) {
      case kParseErrorObjectMissName: return {at, R"(a key or "}")"};
      case kParseErrorObjectMissColon: return {at, R"(":")"};
      case kParseErrorObjectMissCommaOrCurlyBracket: return {at, R"("," or "}")"};
      case kParseErrorArrayMissCommaOrSquareBracket: return {at, R"("," or "]")"};
      case kParseErrorUnspecificSyntaxError:
        return {text_[at - 1] == '/' ? at - 1 : text_.rfind("/*", at), "a comment"};
      case kParseErrorStringUnicodeEscapeInvalidHex:
      case kParseErrorStringUnicodeSurrogateInvalid:
      case kParseErrorStringEscapeInvalid:
      case kParseErrorStringMissQuotationMark:
      case kParseErrorStringInvalidEncoding: return {string_start(at), "a string"};
      default: return {std::max(word_start(at), begin_), "a value"};
    }
  }

  void match(std::string_view step) {
    const std::size_t depth = levels_.size() - 1;
    levels_.back().is_member_wanted = depth < wanted_.size() && is_same_name(step, wanted_[depth]);
    if (levels_.back().is_member_wanted) scan_.found = token_start();
  }

  bool is_at_entry() const { return levels_.size() == (scan_.entries ? 1 : 0); }

  /// Returns where the value goes, or null.
  Json* begin_value() {
    if (!std::exchange(has_started_, true)) scan_.found = scan_.start = std::max(token_start(), begin_);
    if (is_at_entry()) {
      entry_start_ = token_start();
      values_ = 0;
      long_list_.clear();
    }
    ++values_;
    if (!levels_.empty() && levels_.back().is_list && levels_.back().is_wanted)
      match(fmt::to_string(levels_.back().items++));
    if (root_ == nullptr || levels_.empty()) return root_;
    const Level& outer = levels_.back();
    return outer.is_list ? &outer.value->emplace_back() : &(*outer.value)[outer.key];
  }

  bool end_value() {
    if (!is_at_entry()) return true;
    if (values_ >= most_unchecked_values && !long_list_.empty())
      refuse_at_limit("{}: {}", lines_.place_of(long_list_start_), long_list_);
    if (values_ > max_values)
      refuse_at_limit("{}: {} keys and values are over the limit of {}", lines_.place_of(entry_start_),
                      values_, max_values);
    if (scan_.entries) scan_.entries->push_back(entry_start_);
    return true;
  }

  bool add(const auto& scalar) {
    if (Json* value = begin_value()) *value = scalar;
    return end_value();
  }

  bool open(bool is_list) {
    if (levels_.size() == max_depth)
      refuse_here(fmt::format("the JSON is nested deeper than the limit of {}", max_depth));
    Json* value = begin_value();
    if (value != nullptr) *value = is_list ? Json::array() : Json::object();
    if (!levels_.empty()) {
      levels_.push_back({is_list, offset() - 1, value, levels_.back().key, levels_.back().is_member_wanted});
      return true;
    }
    levels_.push_back({is_list, offset() - 1, value, "", !wanted_.empty()});
    if (is_list && scan_.takes_entries) scan_.entries.emplace();
    return true;
  }

  std::string_view text_;
  rapidjson::MemoryStream stream_;
  std::size_t begin_;
  LineCounter& lines_;
  JsonScan& scan_;
  Json* root_;
  std::vector<std::string> wanted_;
  std::vector<Level> levels_;
  bool has_started_ = false;
  std::size_t entry_start_ = 0;
  std::size_t values_ = 0;
  /// The complaint about the entry's first list that is over its limit.
  std::string long_list_;
  std::size_t long_list_start_ = 0;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

}  // namespace

bool scan_json(std::string_view text, std::size_t offset, LineCounter& lines, JsonScan& scan) {
  for (bool takes_comma = offset > 0;;) {
    JsonHandler scanner(text, offset, lines, scan, nullptr);
    const rapidjson::ParseResult result = scanner.parse();
    if (!result.IsError()) return true;
    const std::string_view rest = text.substr(result.Offset());
    if (result.Code() == rapidjson::kParseErrorDocumentEmpty && rest.empty()) return false;
    // Files that were joined have a byte-order mark for each part.
    const bool is_separator =
        rest.starts_with(byte_order_mark) || (rest.starts_with(',') && std::exchange(takes_comma, false));
    const bool is_between =
        !scanner.has_started() && result.Code() == rapidjson::kParseErrorValueInvalid &&
        (result.Offset() == offset || json_delimiters.find(text[result.Offset() - 1]) != text.npos);
    if (!is_between || !is_separator) scanner.refuse_syntax(result);
    offset = result.Offset() + utf8_length(rest);
  }
}

Json build_json(std::string_view text, std::size_t start, LineCounter& lines) {
  Json root;
  JsonScan scan;
  JsonHandler(text, start, lines, scan, &root).parse();
  return root;
}

}  // namespace kiln
