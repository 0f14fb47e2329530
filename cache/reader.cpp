#include "cache/reader.h"

#include <algorithm>
#include <map>
#include <set>

#include "cache/format.h"

namespace kiln::cache {

std::optional<PlanEntry> Reader::find_plan(const std::string& key) {
  std::optional<PlanEntry> entry;
  look_up([&](Database& database) {
    entry = read_plan(database, key);
    if (entry) admit(database, *entry);
    return entry.has_value();
  });
  return entry;
}

std::optional<Blob> Reader::find_blob(const std::string& key) {
  std::optional<Blob> blob;
  look_up([&](Database& database) {
    blob = read_blob(database, key);
    if (blob) admit(database, *blob);
    return blob.has_value();
  });
  return blob;
}

std::vector<std::string> Reader::find_code(const std::string& code_key) {
  std::vector<std::string> keys;
  look_up([&](Database& database) {
    Statement row =
        database.prepare(std::string(select_plans) + "WHERE code_key = ? ORDER BY rowid DESC LIMIT 8");
    for (row.bind(code_key); row.step();) {
      const std::optional<PlanEntry> entry = read_plan(row);
      if (!entry || entry->code_key != code_key || std::ranges::count(keys, entry->blob_key) > 0) continue;
      admit(database, *entry);
      keys.push_back(entry->blob_key);
    }
    return !keys.empty();
  });
  return keys;
}

std::vector<PlanEntry> Reader::find_containing(const std::string& device, std::int64_t abi,
                                               const SearchTexts& texts) {
  std::vector<PlanEntry> entries;
  look_up([&](Database& database) {
    entries.clear();
    Statement row = database.prepare(
        std::string(select_plans) +
        "WHERE device = ? AND abi = ? AND variant = '' AND instr(descriptor, ?) AND instr(descriptor, ?) "
        "AND instr(plan, ?)");
    row.bind(device).bind(abi).bind(texts.in_descriptor[0]).bind(texts.in_descriptor[1]).bind(texts.in_plan);
    while (row.step()) {
      if (std::optional<PlanEntry> entry = read_plan(row))
        admit(database, entries.emplace_back(std::move(*entry)));
    }
    return !entries.empty();
  });
  return entries;
}

Totals Reader::totals() {
  Totals totals;
  scan([&](Database& database) {
    totals = {database.integer("SELECT count(*) FROM plans"),
              database.integer("SELECT count(*) FROM plans WHERE pinned"),
              database.integer("SELECT count(*) FROM blobs"),
              database.integer("SELECT sum(length(bytes)) FROM blobs"),
              database.integer("SELECT count(DISTINCT device) FROM plans")};
  });
  return totals;
}

Listing Reader::list_all() {
  Listing listing;
  scan([&](Database& database) {
    // An index gives the count, so it shows rows that a damaged table skips. While this statement lives, no
    // writer can come between the count and the rows.
    Statement count = database.prepare("SELECT count(*) FROM plans");
    const std::int64_t total = count.step() ? count.integer(0) : 0;
    for (Statement row = database.prepare(std::string(select_plans) + "ORDER BY rowid"); row.step();) {
      std::optional<PlanEntry> entry = read_plan(row);
      if (!entry) {
        listing.damaged.push_back(read_unchecked_plan(row));
        continue;
      }
      admit(database, *entry);
      Statement size = database.prepare("SELECT length(bytes) FROM blobs WHERE key = ?");
      const std::int64_t bytes = size.bind(entry->blob_key).step() ? size.integer(0) : 0;
      listing.sound.push_back({std::move(*entry), bytes});
    }
    listing.damaged.resize(std::max(total - std::ssize(listing.sound), std::ssize(listing.damaged)));
  });
  return listing;
}

std::vector<std::string> Reader::verify() {
  std::vector<std::string> faults;
  // A damaged key may hold any bytes.
  const auto shortened = [](std::string key) {
    std::ranges::replace_if(
        key, [](char letter) { return letter < '0' || letter > 'z'; }, '?');
    return key.substr(0, 12);
  };
  try {
    scan([&](Database& database) {
      for (Statement row = database.prepare("PRAGMA integrity_check(10)"); row.step();) {
        if (row.text(0) != "ok") faults.push_back("the file is damaged: " + row.text(0));
      }
      std::set<std::string> blobs;
      for (Statement row = database.prepare("SELECT key, bytes FROM blobs"); row.step();) {
        const Blob blob{row.text(0), row.text(1)};
        blobs.insert(blob.key);
        if (!blob.is_sound()) faults.push_back("binary " + shortened(blob.key) + " fails its checksum");
      }
      for (Statement row = database.prepare(select_plans); row.step();) {
        const std::optional<PlanEntry> entry = read_plan(row);
        if (!entry) {
          faults.push_back("plan " + shortened(row.text(0)) + " fails its checksum");
        } else if (!entry->blob_key.empty() && !blobs.contains(entry->blob_key)) {
          faults.push_back("plan " + shortened(entry->key) + " has lost its binary");
        }
      }
    });
  } catch (const CacheError& error) {
    if (error.cause() != CacheError::Cause::damage) throw;
    faults.push_back(std::string("the file is damaged: ") + error.what());
  }
  return faults;
}

std::vector<PlanEntry> for_each_blob(
    Reader& source, std::vector<PlanEntry> plans,
    const std::function<void(const std::vector<PlanEntry>&, const Blob*)>& take) {
  std::ranges::sort(plans, {}, &PlanEntry::key);
  std::map<std::string, std::vector<PlanEntry>> by_blob;
  for (PlanEntry& entry : plans) by_blob[entry.blob_key].push_back(std::move(entry));
  std::vector<PlanEntry> left_out;
  for (const auto& [key, users] : by_blob) {
    std::optional<Blob> blob;
    try {
      blob = source.find_blob(key);
    } catch (const CacheError& error) {
      if (error.cause() != CacheError::Cause::bad_entry) throw;
    }
    if (blob || key.empty()) {
      take(users, blob ? &*blob : nullptr);
    } else {
      left_out.insert(left_out.end(), users.begin(), users.end());
    }
  }
  return left_out;
}

}  // namespace kiln::cache
