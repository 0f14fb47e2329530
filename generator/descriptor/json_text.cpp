#include "generator/descriptor/json_text.h"

#include <algorithm>
#include <set>
#include <sstream>

#include <nlohmann/json.hpp>

#include "generator/descriptor/names.h"
#include "generator/fail.h"

namespace kiln {
namespace {

constexpr std::size_t max_depth = 64;

/// Reads the text once without building anything, to refuse what the parser would let through.
class Inspector final : public Json::json_sax_t {
 public:
  /// `start` is where the value under inspection begins in `text`.
  Inspector(std::string_view text, std::size_t start) : text_(text), start_(start) {}

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& key) override {
    if (!keys_.back().insert(fold_name(key)).second) refuse("the key \"{}\" is given twice", excerpt(key));
    return true;
  }

  bool parse_error(std::size_t position, const std::string& token, const Json::exception& error) override {
    const std::string_view before = text_.substr(0, start_ + position - 1);
    // The library's own prefix counts lines from the start of the value, not of the text.
    std::string reason = error.what();
    const std::size_t dash = reason.find(" - ");
    reason.erase(0, dash == std::string::npos ? reason.find("] ") + 2 : dash + 3);
    if (const std::size_t at = reason.find(token); at != std::string::npos) {
      reason.replace(at, token.size(), excerpt(token));
    }
    refuse("invalid JSON at line {}, column {}: {}", std::ranges::count(before, '\n') + 1,
           before.size() - (before.rfind('\n') + 1) + 1, reason);
  }

 private:
  bool enter() {
    if (keys_.size() == max_depth) refuse("the JSON is nested deeper than the limit of {}", max_depth);
    keys_.emplace_back();
    return true;
  }

  bool leave() {
    keys_.pop_back();
    return true;
  }

  std::string_view text_;
  std::size_t start_;
  std::vector<std::set<std::string>> keys_;
};

void check_text(std::string_view text) {
  if (text.size() > max_json_bytes)
    refuse("the JSON is larger than the limit of {} MiB", max_json_bytes >> 20U);
  if (text.substr(0, 4).find('\0') != std::string_view::npos) {
    refuse("the text is UTF-16 or binary; JSON must be saved as UTF-8");
  }
  // The parser would take a NUL for the end, and silently drop the rest.
  if (text.find('\0') != std::string_view::npos) refuse("the JSON holds a NUL byte");
}

/// The position of the next thing that is neither white space nor a comment.
std::size_t skip_blanks(std::string_view text, std::size_t at) {
  while ((at = text.find_first_not_of(" \t\r\n", at)) != std::string_view::npos) {
    const std::string_view rest = text.substr(at);
    if (rest.starts_with("\xEF\xBB\xBF")) {
      at += 3;
    } else if (rest.starts_with("//")) {
      at = text.find_first_of("\r\n", at);
    } else if (rest.starts_with("/*") && rest.find("*/", 2) != std::string_view::npos) {
      at += rest.find("*/", 2) + 2;
    } else {
      break;
    }
  }
  return at;
}

}  // namespace

Json parse_json(std::string_view text) {
  check_text(text);
  if (skip_blanks(text, 0) == std::string_view::npos) refuse("the text is empty; expected JSON");
  Inspector inspector(text, 0);
  Json::sax_parse(text, &inspector, Json::input_format_t::json, true, true);
  return Json::parse(text, nullptr, true, true);
}

std::vector<Json> parse_json_list(std::string_view text) {
  check_text(text);
  std::size_t start = skip_blanks(text, 0);
  if (start == std::string_view::npos || text[start] == '[') return parse_json(text);

  std::vector<Json> values;
  std::istringstream stream{std::string(text)};
  while (start != std::string_view::npos) {
    stream.seekg(static_cast<std::streamoff>(start));
    Inspector inspector(text, start);
    Json::sax_parse(stream, &inspector, Json::input_format_t::json, false, true);
    // The parser reads one character past a number, so only an object's end is known exactly.
    if (text[start] != '{') refuse("entry {} is not a JSON object", values.size() + 1);
    const auto end = static_cast<std::size_t>(stream.tellg());
    values.push_back(Json::parse(text.substr(start, end - start), nullptr, true, true));
    start = skip_blanks(text, end);
  }
  return values;
}

}  // namespace kiln
