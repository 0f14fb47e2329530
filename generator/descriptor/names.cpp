#include "generator/descriptor/names.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "generator/fail.h"

namespace kiln {
namespace {

std::size_t spelling_distance(std::string_view name, std::string_view known) {
  const std::string left = fold_name(excerpt(name));
  const std::string right = fold_name(known);
  std::vector<std::size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : left) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replace = diagonal + (letter == right[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replace, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string fold_name(std::string_view name) {
  std::string folded;
  for (const char letter : name) {
    if (letter == '_' || letter == '-' || letter == ' ') continue;
    folded += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return folded;
}

bool is_near(std::string_view name, std::string_view known) {
  return spelling_distance(name, known) <= std::max<std::size_t>(2, known.size() / 3);
}

std::string suggestion(std::string_view name, const std::vector<std::string_view>& known) {
  const auto nearest = std::ranges::min_element(
      known, {}, [name](std::string_view other) { return spelling_distance(name, other); });
  if (nearest != known.end() && is_near(name, *nearest)) return fmt::format("did you mean \"{}\"?", *nearest);
  return fmt::format("expected one of: {}", fmt::join(known, ", "));
}

std::size_t find_name(std::string_view what, std::string_view name,
                      const std::vector<std::string_view>& known) {
  const auto found = std::ranges::find(known, fold_name(name), fold_name);
  if (found == known.end()) refuse("unknown {} \"{}\"; {}", what, excerpt(name), suggestion(name, known));
  return static_cast<std::size_t>(found - known.begin());
}

std::string excerpt(std::string_view text) {
  std::size_t length = 60;
  if (text.size() <= length) return std::string(text);
  // Never cut inside a UTF-8 sequence.
  while (length > 0 && (static_cast<unsigned char>(text[length]) & 0xC0U) == 0x80U) --length;
  return std::string(text.substr(0, length)) + "...";
}

}  // namespace kiln
