// JSON as people save it: in UTF-8 or UTF-16, with any line ends, comments and trailing commas.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>

#include <kiln/error.h>
#include <kiln/options.h>
#include <nlohmann/json_fwd.hpp>

namespace kiln {

using Json = nlohmann::json;
using JsonReader = std::function<void(const Json&)>;

inline constexpr std::size_t max_json_bytes = std::size_t{64} << 20U;

/// An integer if the text is one, even with a fraction of zeros, and else a double.
std::optional<Scalar> parse_number(std::string_view text);

/// Parses one value within the limits. Refuses a repeated key, however it is spelled.
Json parse_json(std::string_view text);

/// Passes that value to `read`, and puts the line and column of its key path in front of any Error from it.
void read_json(std::string_view text, const JsonReader& read);

/// The same for each entry of an array, or of a run of values such as JSON Lines. Errors name the entry.
/// With `on_bad_entry`, they go there unnamed and reading goes on, except after bad syntax in an array.
void read_json_list(std::string_view text, const JsonReader& read,
                    const std::function<void(const Error&)>& on_bad_entry = nullptr);

}  // namespace kiln
