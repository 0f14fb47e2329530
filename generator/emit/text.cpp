#include "generator/emit/text.h"

#include <algorithm>
#include <vector>

#include "generator/base/fail.h"
#include "templates/templates.h"

namespace kiln::emit {
namespace {

constexpr std::size_t none = std::string_view::npos;

std::string_view trimmed(std::string_view line) {
  const std::size_t first = line.find_first_not_of(' ');
  return first == none ? "" : line.substr(first, line.find_last_not_of(' ') + 1 - first);
}

std::vector<std::string_view> trimmed_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    lines.push_back(trimmed(line));
  }
  return lines;
}

std::string_view code_of(std::string_view line) {
  return trimmed(line.substr(0, line.find("//")));
}

bool is_identifier_letter(char letter) {
  return letter == '_' || (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') ||
         (letter >= 'A' && letter <= 'Z');
}

const std::string& value_of(const Values& values, std::string_view key) {
  const auto found = values.find(key);
  if (found == values.end()) fail(ErrorCode::internal, "a template needs a value for \"{}\"", key);
  return found->second;
}

std::string substituted(std::string_view line, const Values& values) {
  std::string result;
  for (std::size_t open = line.find("${"); open != none; open = line.find("${")) {
    const std::size_t close = line.find('}', open);
    result.append(line.substr(0, open)).append(value_of(values, line.substr(open + 2, close - open - 2)));
    line.remove_prefix(close + 1);
  }
  return result.append(line);
}

std::ptrdiff_t nesting_change(std::string_view code, char open, char close) {
  return std::ranges::count(code, open) - std::ranges::count(code, close);
}

std::string_view declared_name(std::string_view code) {
  const std::size_t equals = code.find(" = ");
  if (!(code.starts_with("const ") || code.starts_with("enum {")) || !code.ends_with(';') || equals == none)
    return {};
  const std::size_t start = code.rfind(' ', equals - 1) + 1;
  return code.substr(start, equals - start);
}

bool is_used_in_scope(const std::vector<std::string_view>& lines, std::size_t first, std::string_view name) {
  std::ptrdiff_t depth = 0;
  for (std::size_t i = first; i < lines.size(); ++i) {
    const std::string_view code = code_of(lines[i]);
    if (depth == 0 && code.starts_with('}')) return false;
    if (mentions(code, name)) return true;
    depth += nesting_change(code, '{', '}');
  }
  return false;
}

}  // namespace

std::string fill(std::string_view name, const Values& values) {
  std::string result;
  std::vector<bool> branches;
  for (const std::string_view line : trimmed_lines(templates::find(name))) {
    if (line.starts_with("//$if ")) {
      branches.push_back(std::ranges::count(branches, false) == 0 &&
                         !value_of(values, line.substr(6)).empty());
    } else if (line == "//$else") {
      branches.back().flip();
    } else if (line == "//$end") {
      branches.pop_back();
    } else if (!line.starts_with("//$") && std::ranges::count(branches, false) == 0) {
      const std::string filled = substituted(line, values);
      result += filled;
      if (line.empty() || (!filled.empty() && !filled.ends_with('\n'))) result += '\n';
    }
  }
  return result;
}

bool mentions(std::string_view code, std::string_view identifier) {
  for (std::size_t at = code.find(identifier); at != none; at = code.find(identifier, at + 1)) {
    const std::size_t end = at + identifier.size();
    if ((at == 0 || !is_identifier_letter(code[at - 1])) &&
        (end == code.size() || !is_identifier_letter(code[end]))) {
      return true;
    }
  }
  return false;
}

std::string renamed(std::string_view code, const Renames& renames) {
  std::string result;
  for (std::size_t start = 0, end = 0; start < code.size(); start = end) {
    while (end < code.size() && is_identifier_letter(code[end]) == is_identifier_letter(code[start])) ++end;
    const std::string_view word = code.substr(start, end - start);
    const auto found = renames.find(word);
    result += found == renames.end() ? word : found->second;
  }
  return result;
}

std::string tidy(std::string_view code) {
  std::vector<std::string_view> lines = trimmed_lines(code);
  for (std::size_t i = lines.size(); i-- > 0;) {
    const std::string_view name = declared_name(code_of(lines[i]));
    if (!name.empty() && !is_used_in_scope(lines, i + 1, name))
      lines.erase(lines.begin() + static_cast<std::ptrdiff_t>(i));
  }
  std::string result;
  std::ptrdiff_t braces = 0;
  std::ptrdiff_t parentheses = 0;
  for (const std::string_view line : lines) {
    if (line.empty() && (result.empty() || result.ends_with("\n\n") || result.ends_with("{\n"))) continue;
    if (line.starts_with('}') && result.ends_with("\n\n")) result.pop_back();
    const std::ptrdiff_t level = braces - (line.starts_with('}') ? 1 : 0) + (parentheses > 0 ? 2 : 0);
    if (!line.empty()) result.append(2 * level, ' ').append(line);
    result += '\n';
    braces += nesting_change(code_of(line), '{', '}');
    parentheses += nesting_change(code_of(line), '(', ')');
  }
  return result;
}

std::string without_comments(std::string_view source) {
  std::string result;
  for (const std::string_view line : trimmed_lines(source)) {
    if (const std::string_view code = code_of(line); !code.empty()) result.append(code) += '\n';
  }
  return result;
}

std::string comment_block(std::string_view text) {
  constexpr std::size_t width = 104;
  std::string result;
  while (!text.empty()) {
    std::size_t length = text.size();
    if (length > width) {
      const std::size_t between_objects = text.rfind(",{", width);
      length = std::min(between_objects != none ? between_objects : text.rfind(',', width), width) + 1;
    }
    result += fmt::format("// {}\n", text.substr(0, length));
    text.remove_prefix(length);
  }
  return result;
}

}  // namespace kiln::emit
