// The little of SQLite that caches and bundles need. One thread at a time.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "cache/error.h"

struct sqlite3;
struct sqlite3_stmt;

namespace kiln::cache {

/// One use of a prepared statement. It holds its locks until it goes.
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
  enum class Access {
    write,     ///< Or only read, if the file allows no more.
    create,    ///< As write, and the file may be new.
    unlocked,  ///< Reads, and heeds neither locks nor journals.
  };

  Database(const std::filesystem::path& file, Access access);
  /// An empty one in memory.
  Database();
  /// Reads a file's bytes, which must outlive it.
  static Database over(std::string_view image);

  /// How long to wait for another connection's lock. At first, not at all.
  void set_lock_timeout(std::chrono::milliseconds lock_timeout);
  /// Calls it damage if a value, stored or computed by the schema, is longer than this.
  void limit_values(std::uintmax_t bytes);
  /// The file's first bytes, read without letting SQLite recover or change anything.
  std::string head(std::size_t bytes);
  /// Cuts the file to nothing behind SQLite's back. The connection must then be closed.
  void truncate();
  /// The bytes of a whole file with this content.
  std::string image();

  void execute(const std::string& sql);
  /// Each text is compiled once, so only one Statement of it may live at a time.
  Statement prepare(std::string_view sql);
  /// The first column of the first row.
  std::int64_t integer(std::string_view sql);
  /// The rows that the last statement changed.
  std::int64_t changes() const;

 private:
  void open(const std::string& name, int flags);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>, std::less<>> statements_;
};

}  // namespace kiln::cache
