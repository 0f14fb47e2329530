#pragma once

#include <filesystem>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "generator/descriptor/json_text.h"
#include "generator/fail.h"

namespace kiln::tools {

/// `-` is standard input. Stops once it has more than `limit` bytes.
std::string read_file(const std::string& path, std::size_t limit = std::numeric_limits<std::size_t>::max());

/// Returns `parse(text)`, with the file's name in any error.
template <typename Parse>
auto parse_json_file(const std::string& path, Parse parse) {
  const std::string text = read_file(path, max_json_bytes);
  return with_context(path == "-" ? "standard input" : path, [&] { return parse(text); });
}

/// Files that appear whole, and only once all of them have been written.
class OutputFiles {
 public:
  OutputFiles() = default;
  OutputFiles(const OutputFiles&) = delete;
  OutputFiles& operator=(const OutputFiles&) = delete;
  /// Removes whatever was not committed.
  ~OutputFiles();

  void write(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);
  void commit();

 private:
  struct Pending {
    std::filesystem::path temporary;
    std::filesystem::path target;
  };
  std::vector<Pending> pending_;
};

}  // namespace kiln::tools
