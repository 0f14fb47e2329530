#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cache/database.h"
#include "cache/entry.h"

namespace kiln::cache {

struct ListedPlan {
  PlanEntry entry;
  std::int64_t blob_bytes = 0;
};

struct Listing {
  std::vector<ListedPlan> sound;  ///< Oldest first.
  /// Those that fail their checksums, so any part may be wrong. One that cannot be read at all is empty.
  std::vector<PlanEntry> damaged;
};

/// An empty text is in every entry.
struct SearchTexts {
  std::array<std::string_view, 2> in_descriptor = {};
  std::string_view in_plan = {};
};

struct Totals {
  std::int64_t plans = 0;
  std::int64_t pinned = 0;
  std::int64_t blobs = 0;
  std::int64_t blob_bytes = 0;
  std::int64_t devices = 0;
};

/// What a cache and a bundle have in common: checked entries by key. Thread-safe.
/// Everything throws CacheError when the file cannot serve.
class Reader {
 public:
  Reader() = default;
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  virtual ~Reader() = default;

  /// For messages, such as "the cache /home/me/kernels.db".
  virtual std::string name() const = 0;

  std::optional<PlanEntry> find_plan(const std::string& key);
  std::optional<Blob> find_blob(const std::string& key);
  /// The keys of the blobs that hold this code.
  std::vector<std::string> find_code(const std::string& code_key);
  /// The plans of a device and ABI, with no variant, that hold all the texts. It reads every row.
  std::vector<PlanEntry> find_containing(const std::string& device, std::int64_t abi,
                                         const SearchTexts& texts);

  Totals totals();
  Listing list_all();
  std::vector<ListedPlan> list() { return list_all().sound; }
  /// Reads everything, and returns a line for each fault.
  virtual std::vector<std::string> verify();

 protected:
  /// Calls `query` unless nothing has been stored yet.
  virtual void scan(const std::function<void(Database&)>& query) = 0;
  /// The same for a query that checks what it reads, returns whether it found it, and may be repeated.
  virtual void look_up(const std::function<bool(Database&)>& query) { scan(query); }
  /// Each sees a sound entry before it is given out, within a query, and may refuse it by throwing.
  virtual void admit(Database& /*database*/, const PlanEntry& /*entry*/) {}
  virtual void admit(Database& /*database*/, const Blob& /*blob*/) {}
};

/// Gives `take` each blob of `source` that `plans` use, with those plans. Plans that launch nothing come with
/// null. Returns the plans that it left out because their blobs are damaged or missing.
std::vector<PlanEntry> for_each_blob(
    Reader& source, std::vector<PlanEntry> plans,
    const std::function<void(const std::vector<PlanEntry>&, const Blob*)>& take);

}  // namespace kiln::cache
