#pragma once

#include <utility>

#include <fmt/format.h>
#include <kiln/error.h>

namespace kiln {

template <typename... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

/// Fails because of something that the caller passed.
template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  fail(ErrorCode::invalid_argument, format, std::forward<Args>(args)...);
}

/// Runs `action`, and puts `context` in front of the message of any Error from it.
template <typename Action>
decltype(auto) with_context(std::string_view context, Action&& action) {
  try {
    return std::forward<Action>(action)();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", context, error.what());
  }
}

}  // namespace kiln
