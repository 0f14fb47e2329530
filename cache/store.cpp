#include "cache/store.h"

#include <array>
#include <fstream>

#include "cache/digest.h"

namespace kiln::cache {
namespace {

namespace fs = std::filesystem;

// SQLite keeps the application id at a fixed place in the file's header.
constexpr std::string_view mark = "Kiln";
constexpr std::int64_t application_id = 0x4B696C6E;
constexpr std::streamoff mark_position = 68;

constexpr std::string_view tables = R"(
CREATE TABLE plans (key TEXT PRIMARY KEY, descriptor TEXT NOT NULL, device TEXT NOT NULL, plan TEXT NOT NULL,
                    blob_key TEXT NOT NULL, checksum TEXT NOT NULL, created INTEGER NOT NULL);
CREATE TABLE blobs (key TEXT PRIMARY KEY, checksum TEXT NOT NULL, bytes BLOB NOT NULL);
)";

std::string checksum(const PlanEntry& entry) {
  return digest({entry.key, entry.descriptor, entry.device, entry.plan, entry.blob_key});
}

/// Reads the columns key, descriptor, device, plan, blob_key and checksum.
std::optional<PlanEntry> checked_plan(const Statement& row) {
  PlanEntry entry{row.text(0), row.text(1), row.text(2), row.text(3), row.text(4)};
  if (checksum(entry) != row.text(5)) return std::nullopt;
  return entry;
}

/// False for an empty database. Throws for one that is not this version of a Kiln cache.
bool has_schema(Database& database) {
  // One statement, so that another process cannot create the schema between two reads.
  Statement header = database.prepare(
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) "
      "FROM pragma_application_id, pragma_user_version");
  header.step();
  if (header.integer(0) == 0 && header.integer(2) == 0) return false;
  if (header.integer(0) != application_id) throw CacheError("it is not a Kiln cache");
  if (header.integer(1) != schema_version) {
    throw CacheError("its schema has version " + header.text(1) + ", and this Kiln knows version " +
                     std::to_string(schema_version));
  }
  return true;
}

/// Cached binaries are code, so a folder made for them is private.
void create_private_folder(const fs::path& folder) {
  std::error_code error;
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  if (error) throw CacheError("cannot create its folder: " + error.message());
}

}  // namespace

Database* Store::for_reading() {
  if (!database_) {
    std::error_code error;
    if (!fs::exists(file_, error)) return nullptr;
    Database database(file_, false, waits_for_locks_);
    if (!has_schema(database)) return nullptr;
    database_ = std::move(database);
  }
  return &*database_;
}

Database& Store::for_writing() {
  if (Database* database = for_reading()) return *database;
  create_private_folder(fs::absolute(file_).parent_path());
  Database database(file_, true, waits_for_locks_);
  database.execute("BEGIN IMMEDIATE");
  if (!has_schema(database)) {
    database.execute(std::string(tables) + "PRAGMA application_id = " + std::to_string(application_id) +
                     "; PRAGMA user_version = " + std::to_string(schema_version));
  }
  database.execute("COMMIT");
  return database_.emplace(std::move(database));
}

std::optional<PlanEntry> Store::find_plan(const std::string& key) {
  const std::lock_guard lock(mutex_);
  Database* database = for_reading();
  if (database == nullptr) return std::nullopt;
  Statement row =
      database->prepare("SELECT key, descriptor, device, plan, blob_key, checksum FROM plans WHERE key = ?");
  // A damaged index can lead to another key's sound row.
  return row.bind(key).step() && row.text(0) == key ? checked_plan(row) : std::nullopt;
}

std::optional<std::string> Store::find_blob(const std::string& key) {
  const std::lock_guard lock(mutex_);
  Database* database = for_reading();
  if (database == nullptr) return std::nullopt;
  Statement row = database->prepare("SELECT bytes, checksum FROM blobs WHERE key = ?");
  if (!row.bind(key).step()) return std::nullopt;
  std::string bytes = row.text(0);
  if (digest({key, bytes}) != row.text(1)) return std::nullopt;
  return bytes;
}

void Store::put_plan(const PlanEntry& entry) {
  const std::string sum = checksum(entry);
  const std::lock_guard lock(mutex_);
  Statement insert =
      for_writing().prepare("INSERT OR REPLACE INTO plans VALUES (?, ?, ?, ?, ?, ?, strftime('%s', 'now'))");
  insert.bind(entry.key)
      .bind(entry.descriptor)
      .bind(entry.device)
      .bind(entry.plan)
      .bind(entry.blob_key)
      .bind(sum)
      .step();
}

void Store::put_blob(const std::string& key, const std::string& bytes) {
  const std::string sum = digest({key, bytes});
  const std::lock_guard lock(mutex_);
  for_writing()
      .prepare("INSERT OR REPLACE INTO blobs VALUES (?, ?, ?)")
      .bind(key)
      .bind(sum)
      .bind_bytes(bytes)
      .step();
}

Totals Store::totals() {
  const std::lock_guard lock(mutex_);
  Database* database = for_reading();
  if (database == nullptr) return {};
  return {database->integer("SELECT count(*) FROM plans"), database->integer("SELECT count(*) FROM blobs"),
          database->integer("SELECT sum(length(bytes)) FROM blobs"),
          database->integer("SELECT count(DISTINCT device) FROM plans")};
}

std::vector<ListedPlan> Store::list() {
  const std::lock_guard lock(mutex_);
  Database* database = for_reading();
  if (database == nullptr) return {};
  Statement row = database->prepare(
      "SELECT plans.key, descriptor, device, plan, blob_key, plans.checksum, length(bytes), created "
      "FROM plans LEFT JOIN blobs ON blobs.key = blob_key ORDER BY plans.rowid");
  std::vector<ListedPlan> plans;
  while (row.step()) {
    if (std::optional<PlanEntry> entry = checked_plan(row))
      plans.push_back({std::move(*entry), row.integer(6), row.integer(7)});
  }
  return plans;
}

void Store::stop_waiting_for_locks() {
  const std::lock_guard lock(mutex_);
  waits_for_locks_ = false;
  database_.reset();
}

bool Store::set_aside() {
  const std::lock_guard lock(mutex_);
  database_.reset();
  std::array<char, mark.size()> found{};
  std::ifstream(file_, std::ios::binary).seekg(mark_position).read(found.data(), found.size());
  if (std::string_view(found.data(), found.size()) != mark) return false;
  std::error_code error;
  fs::rename(file_, fs::path(file_) += ".damaged", error);
  return !error;
}

}  // namespace kiln::cache
