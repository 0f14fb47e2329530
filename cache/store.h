#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <limits>
#include <map>
#include <mutex>

#include "cache/reader.h"

namespace kiln::cache {

struct StoreOptions {
  /// Past this, a write evicts the unpinned plans that were used longest ago.
  std::uint64_t max_bytes = std::numeric_limits<std::uint64_t>::max();
  /// Whether only the user may read a new file and its new folders.
  bool is_private = true;
  /// How long to wait for another connection's lock. After one timeout, the store does not wait again
  /// until it has been able to write.
  std::chrono::milliseconds lock_timeout{10'000};
};

/// The writable cache: one SQLite file that threads and processes may share, delete or replace. A file that
/// is not a Kiln cache, or has a newer format, is never changed. It has a rollback journal and no shared
/// memory, so it can be read in a read-only folder, and a killed writer loses only its last write. No
/// transaction outlasts a call.
class Store final : public Reader {
 public:
  /// Touches nothing: the file and its folder appear at the first write.
  explicit Store(const std::filesystem::path& file, const StoreOptions& options = {});
  ~Store() override;

  std::string name() const override { return "the cache " + file_.string(); }
  const std::filesystem::path& file() const { return file_; }
  /// Where leases and crash marks are kept.
  std::filesystem::path lease_file() const { return file_.string() + "-leases"; }
  /// Where set_aside puts it. A link stays, and leads to the new file.
  std::filesystem::path damaged_file() const;
  /// Makes the folder, and throws if the file may not be used.
  void prepare();
  void set_lock_timeout(std::chrono::milliseconds lock_timeout);

  /// Stores plans with the blob that they use, if any, all or nothing.
  void put(const std::vector<PlanEntry>& plans, const Blob* blob);
  /// Notes a use for eviction. So that a hit does not wait for the disk, uses are written with the next
  /// entry, with the first use after a minute, or when the store ends. They are lost if the file cannot take
  /// them.
  void touch(const std::string& key);
  void set_pinned(const std::vector<std::string>& keys, bool pinned);

  /// The outcome of a check of the driver, by a key of the caller's. Only `clear` removes one.
  void put_verdict(const std::string& key, bool passed);
  std::optional<bool> find_verdict(const std::string& key);

  /// Removes these plans and every damaged entry, then evicts down to the size cap. `unpins` releases every
  /// pin before that. It needs no room on the disk, unless the file system copies on write.
  void prune(const std::vector<std::string>& keys = {}, bool unpins = false);
  /// Removes everything, however damaged the file or full the disk is.
  void clear();
  /// After an error of damage, renames the file, so that the next write starts a new one.
  /// Returns whether the damaged file is out of the way.
  bool set_aside();

 private:
  using Query = std::function<void(Database&)>;
  using Identity = std::optional<std::pair<dev_t, ino_t>>;
  enum class Journal { on_disk, in_memory };

  void scan(const Query& query) override;
  void look_up(const std::function<bool(Database&)>& query) override;

  // These need the mutex.
  /// Null if nothing has been stored yet and not `creates`.
  Database* connect(bool creates, std::chrono::milliseconds lock_timeout);
  void use(bool creates, std::chrono::milliseconds lock_timeout, const Query& query);
  void change(bool creates, std::chrono::milliseconds lock_timeout, const Query& query,
              Journal journal = Journal::on_disk);
  /// For a change that frees room. If the disk has none for a journal, it keeps that in memory.
  void change_in_place(const Query& query);
  /// Deletes the file, which takes no write.
  void discard();
  void save_uses() noexcept;
  std::chrono::milliseconds lock_timeout() const;

  Identity identity_now() const;

  const std::filesystem::path file_;
  std::mutex mutex_;
  StoreOptions options_;
  std::optional<Database> database_;
  Identity opened_;
  Identity damaged_;
  bool has_timed_out_ = false;
  std::map<std::string, std::int64_t> uses_;
  std::chrono::steady_clock::time_point uses_saved_ = std::chrono::steady_clock::now();
};

/// Milliseconds since 1970.
std::int64_t time_now();

}  // namespace kiln::cache
