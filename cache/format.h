// Format 1 of caches and bundles, which are SQLite files with the application ids `Kiln` and `KBdl`. A plan
// is found by its op and device, so a hit generates no code, and it names its binary by a digest of the
// bytes, so ops that were compiled together share one. Readers ignore tables that they do not know, so adding
// one needs no new version.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "cache/database.h"
#include "cache/seal.h"

namespace kiln::cache {

inline constexpr int schema_version = 1;

enum class FileKind { blank, cache, bundle };

/// How much of a file kind_of needs.
inline constexpr std::size_t head_bytes = 4096;
/// Throws for a file of someone else or of a newer Kiln, and for one of Kiln's with a broken header.
FileKind kind_of(std::string_view head);

void create_tables(Database& database, FileKind kind);

/// A statement that starts with this gives the rows that read_plan takes.
inline constexpr std::string_view select_plans =
    "SELECT key, descriptor, device, abi, variant, plan, code_key, blob_key, checksum, pinned, created, used "
    "FROM plans ";
PlanEntry read_unchecked_plan(const Statement& row);
/// Nothing if the row fails its checksum.
std::optional<PlanEntry> read_plan(const Statement& row);

/// These throw for an entry that fails its checksum.
std::optional<PlanEntry> read_plan(Database& database, const std::string& key);
std::optional<Blob> read_blob(Database& database, const std::string& key);

/// Each replaces what has that key. A pin stays.
void write_plan(Database& database, const PlanEntry& entry);
void write_blob(Database& database, const Blob& blob);

/// A cache has these only once it has been given one. A damaged one reads as none.
std::optional<bool> read_verdict(Database& database, const std::string& key);
void write_verdict(Database& database, const std::string& key, bool passed);

/// Only a signed bundle has seals. A plan without one gets an empty one.
Seal read_seal(Database& database, const std::string& key);
void write_seal(Database& database, const std::string& key, const Seal& seal);

}  // namespace kiln::cache
