// The little of SQLite that the store needs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace kiln::cache {

class CacheError : public std::runtime_error {
 public:
  /// `damage` is the content's fault. `lock` may pass by itself.
  enum class Cause { other, damage, lock };

  explicit CacheError(const std::string& message, Cause cause = Cause::other)
      : std::runtime_error(message), cause_(cause) {}
  Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

class Statement {
 public:
  /// Each binds the next parameter. The text must outlive the statement.
  Statement& bind(std::string_view text);
  Statement& bind_bytes(std::string_view bytes);
  Statement& bind(std::int64_t number);

  /// Returns whether there is a row.
  bool step();
  std::string text(int column) const;
  std::int64_t integer(int column) const;

 private:
  friend class Database;
  Statement(sqlite3* database, sqlite3_stmt* statement);

  sqlite3* database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
  int bound_ = 0;
};

class Database {
 public:
  Database(const std::filesystem::path& file, bool may_create, bool waits_for_locks = true);

  void execute(const std::string& sql);
  Statement prepare(std::string_view sql);
  /// The first column of the first row.
  std::int64_t integer(std::string_view sql);

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace kiln::cache
