// Values as people write them in variables and flags. `setting` names the source in an error.
#pragma once

#include <chrono>
#include <cstdint>
#include <sstream>
#include <string_view>
#include <vector>

namespace kiln::detail {

/// Reads `1`, `true`, `yes` or `on`, or their opposites.
bool parse_switch(std::string_view setting, std::string_view text);
/// Reads `4096`, `1.5G`, `512 MiB`, `100kB` or `unlimited`.
std::uint64_t parse_size(std::string_view setting, std::string_view text);
/// Reads `3` (seconds), `2.5s`, `500ms` or `2min`.
std::chrono::milliseconds parse_duration(std::string_view setting, std::string_view text);

/// Reads paths with colons between them.
template <typename Path>
std::vector<Path> parse_paths(const std::string& text) {
  std::vector<Path> paths;
  std::istringstream stream(text);
  for (std::string path; std::getline(stream, path, ':');) {
    if (!path.empty()) paths.emplace_back(path);
  }
  return paths;
}

}  // namespace kiln::detail
