#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/options.h>

#include "generator/extent/extent.h"
#include "generator/json/json_text.h"

namespace kiln {

/// Reads the keys of one JSON object, however they are spelled, and knows which were never asked for.
/// Errors name the key, and have it as their path. A null counts as absent.
class Fields {
 public:
  /// Refuses anything but an object. `object` must outlive this.
  explicit Fields(const Json& object);

  const Json* find(std::string_view key);
  /// The same, and refuses a list that is over its limit.
  const Json* find_list(std::string_view key);
  bool has(std::string_view key) { return find(key) != nullptr; }
  /// Refuses an absent key, and points to a given key that looks like a misspelling of it.
  void require(std::string_view key);

  std::optional<std::int64_t> integer(std::string_view key);
  /// A lone number counts as a list of one.
  std::optional<std::vector<std::int64_t>> integers(std::string_view key);
  /// The same, with names and formulas too.
  std::optional<Extents> extents(std::string_view key);
  std::optional<Scalar> number(std::string_view key);
  /// A lone number counts as a list of one.
  std::optional<std::vector<double>> reals(std::string_view key);
  /// A value for a tensor to hold: a number, or true or false for 1 or 0.
  std::optional<Scalar> element(std::string_view key);
  std::optional<bool> flag(std::string_view key);
  std::optional<std::string> text(std::string_view key);
  /// The position of the key's value among `choices`.
  std::optional<std::size_t> choice(std::string_view key, const std::vector<std::string_view>& choices);

  /// Declares keys that may be read later, so that unknown ones can be refused first.
  void expect(const std::vector<std::string_view>& keys);
  void refuse_unknown_keys() const;

 private:
  bool is_known(std::string_view given) const;

  const Json& object_;
  std::vector<std::string_view> known_;
};

/// A value as an error message shows it.
std::string describe(const Json& value);

}  // namespace kiln
