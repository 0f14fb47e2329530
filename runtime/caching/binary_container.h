// The driver's binaries of several programs, as the content of one blob. That is the line "kiln programs 1",
// a line with their count, and for each a line with its length and then its bytes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kiln::detail {

/// A single binary stays as it is.
std::string join_binaries(std::vector<std::string> binaries);
/// The results point into `bytes`. Throws if the container is damaged.
std::vector<std::string_view> split_binaries(std::string_view bytes);

}  // namespace kiln::detail
