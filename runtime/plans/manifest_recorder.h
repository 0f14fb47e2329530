#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <unordered_set>

#include <kiln/runtime.h>

namespace kiln::detail {

/// Appends each op that a manifest does not have yet, at once, so that a crash loses nothing.
/// Trouble with the file costs one warning.
class ManifestRecorder {
 public:
  explicit ManifestRecorder(const RuntimeOptions& options);
  ManifestRecorder(const ManifestRecorder&) = delete;
  ManifestRecorder& operator=(const ManifestRecorder&) = delete;
  ~ManifestRecorder();

  void record(const Descriptor& descriptor);

 private:
  /// Each returns why it failed, or nothing.
  std::string append(const std::string& line);
  std::string read_new_lines();

  const std::filesystem::path file_;
  const std::function<void(std::string_view)> on_warning_;
  std::mutex mutex_;
  int file_handle_ = -1;
  bool has_failed_ = false;
  std::int64_t bytes_read_ = 0;
  std::string open_line_;
  std::unordered_set<std::size_t> known_;
};

}  // namespace kiln::detail
