#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace kiln {

using Json = nlohmann::json;

inline constexpr std::size_t max_json_bytes = std::size_t{64} << 20U;

/// Parses one value within the limits on size and depth. Takes comments; refuses a repeated key.
Json parse_json(std::string_view text);

/// Parses an array into its items, or else a run of values such as JSON Lines.
std::vector<Json> parse_json_list(std::string_view text);

}  // namespace kiln
