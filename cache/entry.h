// The entries of caches and bundles. This folder stores their texts without interpreting them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::cache {

/// One program's binary, compressed and named by its content.
struct Blob {
  static Blob pack(std::string_view binary);

  bool is_sound() const;
  /// Throws CacheError if it is not what pack makes. The result reuses the memory of `spare`.
  std::string unpack(std::string spare = {}) const;

  std::string key;
  std::string bytes;
};

struct PlanEntry {
  std::string key;
  // The parts of the key, kept to explain a miss and to rebuild.
  std::string descriptor = {};
  std::string device = {};
  std::int64_t abi = 0;
  std::string variant = {};

  std::string plan = {};      ///< Kernel names, grids and arguments, with any tuning and adjustments.
  std::string code_key = {};  ///< Plans with the same one can use each other's blob.
  std::string blob_key = {};  ///< Empty if the plan launches nothing.

  // The checksum covers everything above. Times are in milliseconds since 1970, and 0 in a bundle.
  bool pinned = false;
  std::int64_t created = 0;
  std::int64_t used = 0;

  std::string checksum() const;
};

/// A program's binary, with plans that use it. Plans that launch nothing have no binary.
struct CachedProgram {
  std::size_t bytes() const;

  std::vector<PlanEntry> plans;
  std::optional<Blob> blob;
};

/// A plan from a remote. The blob is null if it launches nothing.
struct Fetched {
  PlanEntry entry;
  std::shared_ptr<const Blob> blob;
};

using FindBlob = std::function<std::optional<Blob>(const std::string& key)>;
/// Asked now and then during a wait for a remote. It may be empty.
using IsCancelled = std::function<bool()>;

}  // namespace kiln::cache
