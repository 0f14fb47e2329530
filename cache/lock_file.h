#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace kiln::cache {

/// Locks on ranges of a file. They belong to this object, so threads exclude each other as processes do, and
/// the system drops them when the process dies. Nothing blocks and nothing throws: where the file cannot be
/// opened or locked, nobody is ever in the way.
class LockFile {
 public:
  explicit LockFile(const std::filesystem::path& file);
  LockFile(const LockFile&) = delete;
  LockFile& operator=(const LockFile&) = delete;
  ~LockFile();

  bool is_open() const { return descriptor_ >= 0; }

  /// False if someone else is in the way.
  bool try_lock(std::int64_t start, std::int64_t length, bool is_shared = false) const;
  void unlock(std::int64_t start, std::int64_t length) const;
  /// The length of someone else's lock on this byte.
  std::optional<std::int64_t> lock_at(std::int64_t position) const;

  /// Bytes that are not there read as zeros.
  std::string read(std::int64_t start, std::size_t length) const;
  bool write(std::int64_t start, std::string_view bytes) const;

 private:
  int descriptor_;
};

}  // namespace kiln::cache
