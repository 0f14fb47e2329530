#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

namespace kiln::tools {

/// Files that appear whole, and only once all of them have been written and have reached the disk. Each is
/// written as `.kiln-*.part` in its folder and then renamed, so a killed run can leave only such a file.
class OutputFiles {
 public:
  OutputFiles() = default;
  OutputFiles(const OutputFiles&) = delete;
  OutputFiles& operator=(const OutputFiles&) = delete;
  /// Removes whatever was not committed.
  ~OutputFiles();

  /// What it replaces keeps its mode, and symbolic links to it stay. A device or a pipe is written at once.
  void write(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);
  /// A file that never replaces another, and never allows more than `mode`. If its name is taken, the commit
  /// is refused and no such file stays.
  void write_new(const std::filesystem::path& path, std::string_view text, std::filesystem::perms mode);
  void commit();

 private:
  struct Pending {
    std::filesystem::path temporary;
    std::filesystem::path target;
    bool may_replace;
  };

  /// Returns the descriptor of a new temporary beside `target`, or -1.
  int open_temporary(const std::filesystem::path& target, std::filesystem::perms mode, bool may_replace);

  std::vector<Pending> pending_;
};

}  // namespace kiln::tools
