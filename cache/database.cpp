#include "cache/database.h"

#include <sqlite3.h>

namespace kiln::cache {
namespace {

constexpr int lock_patience_ms = 5000;

int checked(sqlite3* database, int status) {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return status;
  if (status == SQLITE_BUSY) throw CacheError(sqlite3_errmsg(database), CacheError::Cause::lock);
  // The store's SQL is fixed, so a plain error means that the schema in the file has changed.
  const bool is_damage = status == SQLITE_CORRUPT || status == SQLITE_NOTADB || status == SQLITE_ERROR;
  throw CacheError(sqlite3_errmsg(database),
                   is_damage ? CacheError::Cause::damage : CacheError::Cause::other);
}

}  // namespace

Statement::Statement(sqlite3* database, sqlite3_stmt* statement)
    : database_(database), statement_(statement, sqlite3_finalize) {}

Statement& Statement::bind(std::string_view text) {
  const char* data = text.empty() ? "" : text.data();
  checked(database_,
          sqlite3_bind_text64(statement_.get(), ++bound_, data, text.size(), SQLITE_STATIC, SQLITE_UTF8));
  return *this;
}

Statement& Statement::bind_bytes(std::string_view bytes) {
  checked(database_,
          sqlite3_bind_blob64(statement_.get(), ++bound_, bytes.data(), bytes.size(), SQLITE_STATIC));
  return *this;
}

Statement& Statement::bind(std::int64_t number) {
  checked(database_, sqlite3_bind_int64(statement_.get(), ++bound_, number));
  return *this;
}

bool Statement::step() {
  return checked(database_, sqlite3_step(statement_.get())) == SQLITE_ROW;
}

std::string Statement::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return bytes == nullptr ? "" : std::string(bytes, sqlite3_column_bytes(statement_.get(), column));
}

std::int64_t Statement::integer(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

Database::Database(const std::filesystem::path& file, bool may_create, bool waits_for_locks)
    : handle_(nullptr, sqlite3_close_v2) {
  sqlite3* handle = nullptr;
  // An absolute path cannot be taken for a URI or for ":memory:".
  const int status = sqlite3_open_v2(std::filesystem::absolute(file).c_str(), &handle,
                                     SQLITE_OPEN_READWRITE | (may_create ? SQLITE_OPEN_CREATE : 0), nullptr);
  handle_.reset(handle);
  checked(handle, status);
  sqlite3_busy_timeout(handle, waits_for_locks ? lock_patience_ms : 0);
}

void Database::execute(const std::string& sql) {
  checked(handle_.get(), sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

Statement Database::prepare(std::string_view sql) {
  sqlite3_stmt* statement = nullptr;
  checked(handle_.get(),
          sqlite3_prepare_v2(handle_.get(), sql.data(), static_cast<int>(sql.size()), &statement, nullptr));
  return {handle_.get(), statement};
}

std::int64_t Database::integer(std::string_view sql) {
  Statement statement = prepare(sql);
  return statement.step() ? statement.integer(0) : 0;
}

}  // namespace kiln::cache
