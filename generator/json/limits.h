#pragma once

#include <cstddef>
#include <string_view>

namespace kiln {

/// Refuses a list of that many entries under that key, by the limit that it passes. No list may be longer
/// than a graph's nodes. An attribute's list has its own, lower limit.
void check_list_length(std::string_view key, std::size_t count);

}  // namespace kiln
