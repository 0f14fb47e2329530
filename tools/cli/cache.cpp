#include <nlohmann/json.hpp>

#include "cache/store.h"
#include "generator/fail.h"
#include "tools/cli/commands.h"

#include <utility>

namespace kiln::tools {
namespace {

template <typename Query>
auto ask_store(const CommonArguments& common, Query query) {
  cache::Store store(common.runtime.cache.empty() ? default_cache_path() : common.runtime.cache);
  if (store.file().empty()) refuse("there is no default cache, as HOME is not set; pass --cache");
  try {
    return std::pair(store.file(), (store.*query)());
  } catch (const cache::CacheError& error) {
    fail(ErrorCode::io, "cannot read the cache {}: {}", store.file().string(), error.what());
  }
}

}  // namespace

int cache_stats(const CommonArguments& common) {
  const auto [file, totals] = ask_store(common, &cache::Store::totals);
  const std::uintmax_t file_bytes = std::filesystem::exists(file) ? std::filesystem::file_size(file) : 0;
  if (common.json) {
    print_json({{"file", file.string()},
                {"file_bytes", file_bytes},
                {"schema_version", cache::schema_version},
                {"plans", totals.plans},
                {"binaries", totals.blobs},
                {"binary_bytes", totals.blob_bytes},
                {"devices", totals.devices}});
  } else {
    fmt::print("file      {} ({} bytes)\nplans     {}\nbinaries  {} ({} bytes)\ndevices   {}\n",
               file.string(), file_bytes, totals.plans, totals.blobs, totals.blob_bytes, totals.devices);
  }
  return 0;
}

int cache_list(const CommonArguments& common) {
  Json entries = Json::array();
  std::string last_device;
  for (const auto& [entry, blob_bytes, created] : ask_store(common, &cache::Store::list).second) {
    if (common.json) {
      entries.push_back({{"key", entry.key},
                         {"descriptor", Json::parse(entry.descriptor)},
                         {"device", entry.device},
                         {"binary", entry.blob_key},
                         {"binary_bytes", blob_bytes},
                         {"created", created}});
      continue;
    }
    if (std::exchange(last_device, entry.device) != entry.device) fmt::print("{}\n", entry.device);
    fmt::print("  {:.12}  {:>8} bytes  {}\n", entry.key, blob_bytes, entry.descriptor);
  }
  if (common.json) print_json(entries);
  return 0;
}

}  // namespace kiln::tools
