#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "cache/lock_file.h"

namespace kiln::cache {

/// A checksum cannot show that the driver will survive a binary. So a process writes the blob's key into a
/// locked slot of a file while the driver loads it. A key left in a slot that nobody has locked marks a
/// process that died there. A process that is killed during a load leaves the same mark, which costs a
/// needless compile.
class CrashMarks {
 public:
  CrashMarks(const std::filesystem::path& file, std::string blob_key);
  CrashMarks(const CrashMarks&) = delete;
  CrashMarks& operator=(const CrashMarks&) = delete;
  /// Takes back this object's own mark.
  ~CrashMarks();

  bool has_crashed() const;
  /// Forgets earlier crashes.
  void pardon() const;
  /// Marks the blob for as long as this object lives.
  void mark();

  /// Takes back the marks of this process, which is about to end through no fault of a binary. A signal
  /// handler may call it.
  static void withdraw_all() noexcept;

 private:
  /// Whether a dead process left the key in the slot, which is then erased if `erases`.
  bool find_dead(bool erases) const;

  LockFile file_;
  std::string key_;
  std::optional<std::int64_t> own_;
  /// Where withdraw_all finds this object.
  std::atomic<const CrashMarks*>* listed_at_ = nullptr;
};

}  // namespace kiln::cache
