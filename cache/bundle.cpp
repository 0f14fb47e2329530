#include "cache/bundle.h"

#include "cache/format.h"
#include "cache/permissions.h"

namespace kiln::cache {
namespace {

void require_bundle(std::string_view head) {
  const FileKind kind = kind_of(head);
  if (kind == FileKind::bundle) return;
  throw CacheError(
      kind == FileKind::cache ? "it is a cache; `kiln cache export` makes a bundle of it" : "it is empty",
      CacheError::Cause::foreign);
}

}  // namespace

std::string Bundle::name() const {
  return file_.empty() ? "the bundle in memory" : "the bundle " + file_.string();
}

Database Bundle::connect() const {
  const bool is_file = !file_.empty();
  if (is_file) require_trusted(file_);
  Database database = is_file ? Database(file_, Database::Access::unlocked) : Database::over(image_);
  require_bundle(is_file ? database.head(head_bytes) : image_.substr(0, head_bytes));
  // A table that is not Kiln's could compute a gigabyte for each row.
  std::error_code unknown;
  const std::uintmax_t size = is_file ? std::filesystem::file_size(file_, unknown) : image_.size();
  database.limit_values(std::max<std::uintmax_t>(size, head_bytes));
  return database;
}

void Bundle::open() {
  scan([](Database& database) { database.prepare(select_plans); });
}

void Bundle::scan(const std::function<void(Database&)>& query) {
  const std::lock_guard lock(mutex_);
  if (!database_) database_.emplace(connect());
  try {
    query(*database_);
  } catch (const CacheError&) {
    // The file may have been copied over, and then what SQLite remembers of it is wrong.
    database_.reset();
    throw;
  }
}

void Bundle::admit(Database& database, const PlanEntry& entry) {
  if (!checker_) return;
  Seal seal = read_seal(database, entry.key);
  checker_->check(entry, seal);
  seals_[entry.blob_key] = std::move(seal);
}

void Bundle::admit(Database& database, const Blob& blob) {
  if (!checker_) return;
  // A server may be asked for a binary before any of its plans.
  if (!seals_.contains(blob.key)) {
    Statement row = database.prepare(std::string(select_plans) + "WHERE blob_key = ?");
    const std::optional<PlanEntry> user = row.bind(blob.key).step() ? read_plan(row) : std::nullopt;
    if (user) admit(database, *user);
  }
  checker_->check(blob, seals_[blob.key]);
}

std::vector<std::string> Bundle::verify() {
  std::vector<std::string> faults = Reader::verify();
  if (!checker_ || !faults.empty()) return faults;
  try {
    for (const ListedPlan& plan : list()) find_blob(plan.entry.blob_key);
  } catch (const CacheError& error) {
    faults.emplace_back(error.what());
  }
  return faults;
}

bool is_bundle(const std::filesystem::path& file) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(file, error)) return false;
  try {
    return kind_of(Database(file, Database::Access::unlocked).head(head_bytes)) == FileKind::bundle;
  } catch (const CacheError&) {
    return false;
  }
}

BundleWriter::BundleWriter(Sealer sealer) : sealer_(std::move(sealer)) {
  database_.execute("PRAGMA page_size = 1024; BEGIN");
  create_tables(database_, FileKind::bundle);
}

void BundleWriter::add(const std::vector<PlanEntry>& plans, const Blob* blob) {
  if (blob != nullptr) write_blob(database_, *blob);
  for (PlanEntry entry : plans) {
    entry.pinned = true;
    entry.created = entry.used = 0;
    write_plan(database_, entry);
    if (sealer_) write_seal(database_, entry.key, sealer_(entry, blob));
  }
}

std::string BundleWriter::finish() && {
  database_.execute("COMMIT; VACUUM");
  return database_.image();
}

}  // namespace kiln::cache
