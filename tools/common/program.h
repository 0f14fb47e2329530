#pragma once

#include <functional>
#include <string_view>

namespace kiln::tools {

inline constexpr int exit_failed = 1;
inline constexpr int exit_bad_input = 2;

/// Runs a program's body, and turns what it throws into a message and an exit status.
int run_program(std::string_view name, const std::function<int()>& body);

}  // namespace kiln::tools
