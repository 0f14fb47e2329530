#include "runtime/caching/cache_layers.h"

#include <set>

#include "cache/bundle.h"
#include "cache/crash_marks.h"
#include "runtime/core/settings.h"
#include "runtime/remote/tier.h"

namespace kiln::detail {
namespace {

std::set<std::filesystem::path> bundle_files(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::directory_iterator found(path, error);
  if (error) return {path};
  std::set<std::filesystem::path> files;
  for (; found != std::filesystem::directory_iterator(); found.increment(error)) {
    if (found->path().extension() == ".kiln") files.insert(found->path());
  }
  return files;
}

}  // namespace

CacheLayers::CacheLayers(const RuntimeOptions& options) : checker(bundle_checker(options)) {
  // Otherwise a forger would only have to put a cache in a signed bundle's place.
  const bool must_be_bundle = checker && options.cache.extension() == ".kiln";
  if (options.use_disk_cache && (must_be_bundle || cache::is_bundle(options.cache))) {
    all.push_back(std::make_shared<cache::Bundle>(options.cache, checker));
  } else if (options.use_disk_cache && !options.cache.empty()) {
    const cache::StoreOptions settings{*options.cache_max_bytes, options.cache == home_cache_path()};
    all.push_back(store = std::make_shared<cache::Store>(options.cache, settings));
  }
  for (const std::filesystem::path& path : *options.bundles) {
    for (const std::filesystem::path& file : bundle_files(path))
      all.push_back(std::make_shared<cache::Bundle>(file, checker));
  }
}

bool CacheLayers::has_crashed(const std::string& blob_key) const {
  std::error_code error;
  return store && std::filesystem::exists(store->lease_file(), error) &&
         cache::CrashMarks(store->lease_file(), blob_key).has_crashed();
}

bool CacheLayers::holds(cache::Reader& layer, const std::string& key) const {
  const std::optional<cache::PlanEntry> entry = layer.find_plan(key);
  return entry &&
         (entry->blob_key.empty() || (layer.find_blob(entry->blob_key) && !has_crashed(entry->blob_key)));
}

std::optional<std::pair<std::string, TuningRecord>> CacheLayers::find_tuned(const std::string& key) const {
  std::optional<std::pair<std::string, TuningRecord>> first;
  for (const std::shared_ptr<cache::Reader>& layer : all) {
    try {
      const std::optional<cache::PlanEntry> entry = layer->find_plan(key);
      const std::optional<TuningRecord> record = entry ? tuning_in(entry->plan) : std::nullopt;
      if (!record || !holds(*layer, key)) continue;
      if (!record->hints.empty()) return std::pair(layer->name(), *record);
      if (!first) first.emplace(layer->name(), *record);
    } catch (const cache::CacheError&) {
      // A layer that cannot be read has no tuning to offer.
    }
  }
  return first;
}

}  // namespace kiln::detail
