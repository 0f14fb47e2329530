// The place of an error within a descriptor, so that whoever has the text can give the line.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "generator/base/fail.h"

namespace kiln {

/// A member of an object, or one item of the list that the member holds.
struct Key {
  std::string name;
  std::optional<std::size_t> item = {};
};

/// From the outermost object inwards.
using KeyPath = std::vector<Key>;

class PlacedError : public Error {
 public:
  PlacedError(ErrorCode code, const std::string& message, KeyPath path)
      : Error(code, message), path_(std::move(path)) {}
  const KeyPath& path() const noexcept { return path_; }

 private:
  KeyPath path_;
};

/// Throws `error` again, with `key` in front of its path and `context` in front of its message. Either may be
/// empty.
[[noreturn]] void rethrow_within(const Key& key, std::string_view context, const Error& error);

/// Runs `action`, and does that to any Error from it.
template <typename Action>
decltype(auto) within(const Key& key, std::string_view context, Action&& action) {
  try {
    return std::forward<Action>(action)();
  } catch (const Error& error) {
    rethrow_within(key, context, error);
  }
}

/// The key is the context too, as in `inputs[2]: `.
template <typename Action>
decltype(auto) within(const Key& key, Action&& action) {
  try {
    return std::forward<Action>(action)();
  } catch (const Error& error) {
    rethrow_within(key, key.item ? fmt::format("{}[{}]", key.name, *key.item) : key.name, error);
  }
}

/// For an action whose messages name the key themselves.
template <typename Action>
decltype(auto) at_key(std::string_view key, Action&& action) {
  return within({std::string(key)}, "", std::forward<Action>(action));
}

template <typename... Args>
[[noreturn]] void refuse_key(std::string_view key, fmt::format_string<Args...> format, Args&&... args) {
  throw PlacedError(ErrorCode::invalid_argument, fmt::format(format, std::forward<Args>(args)...),
                    {{std::string(key)}});
}

}  // namespace kiln
