#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cache/database.h"

namespace kiln::cache {

inline constexpr int schema_version = 1;

/// The store gives no meaning to these texts.
struct PlanEntry {
  std::string key;
  std::string descriptor;
  std::string device;
  std::string plan;
  std::string blob_key;  ///< Empty if the plan launches nothing.
};

struct ListedPlan {
  PlanEntry entry;
  std::int64_t blob_bytes = 0;
  std::int64_t created = 0;  ///< Seconds since 1970.
};

struct Totals {
  std::int64_t plans = 0;
  std::int64_t blobs = 0;
  std::int64_t blob_bytes = 0;
  std::int64_t devices = 0;
};

/// Checked bytes by key, in one SQLite file that threads and processes may share. An entry whose
/// checksum fails is absent. Everything throws CacheError when the file cannot serve.
class Store {
 public:
  /// Touches nothing: the file and its folder appear at the first write. A file that is not a Kiln
  /// cache, or has another schema version, is never changed.
  explicit Store(std::filesystem::path file) : file_(std::move(file)) {}

  const std::filesystem::path& file() const { return file_; }

  std::optional<PlanEntry> find_plan(const std::string& key);
  std::optional<std::string> find_blob(const std::string& key);
  void put_plan(const PlanEntry& entry);
  void put_blob(const std::string& key, const std::string& bytes);

  Totals totals();
  /// Oldest first.
  std::vector<ListedPlan> list();

  /// Renames a damaged cache to FILE.damaged, so that the next write starts a new one.
  /// Returns false, and does nothing, if the file does not bear Kiln's mark.
  bool set_aside();
  /// From now on, a locked file fails at once.
  void stop_waiting_for_locks();

 private:
  /// Null if nothing has been stored yet.
  Database* for_reading();
  Database& for_writing();

  std::filesystem::path file_;
  std::mutex mutex_;
  std::optional<Database> database_;
  bool waits_for_locks_ = true;
};

}  // namespace kiln::cache
