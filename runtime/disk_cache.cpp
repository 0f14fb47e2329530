#include "runtime/disk_cache.h"

#include <fmt/format.h>

namespace kiln::detail {

DiskCache::DiskCache(const RuntimeOptions& options) : on_warning_(options.on_warning) {
  if (!options.use_disk_cache) return;
  if (options.cache.empty()) {
    warn_once("kernels will not be cached: none of KILN_CACHE, XDG_CACHE_HOME and HOME is set");
  } else {
    // The process may change its folder before the file is first opened.
    store_.emplace(std::filesystem::absolute(options.cache));
  }
}

void DiskCache::warn_once(const std::string& message) {
  if (!has_warned_.exchange(true)) on_warning_(message);
}

void DiskCache::attempt(std::atomic<bool>& works, const std::function<void(cache::Store&)>& action) {
  for (bool may_renew = true; store_ && is_readable_ && works; may_renew = false) {
    try {
      return action(*store_);
    } catch (const cache::CacheError& error) {
      const std::string file = store_->file().string();
      if (error.cause() == cache::CacheError::Cause::lock) {
        store_->stop_waiting_for_locks();
        return warn_once(fmt::format("the cache {} is locked; ops do without it for as long as it is", file));
      }
      const bool is_damage = error.cause() == cache::CacheError::Cause::damage;
      if (may_renew && is_damage && store_->set_aside()) {
        warn_once(fmt::format("the cache {0} is damaged ({1}); it is now {0}.damaged and will be rebuilt",
                              file, error.what()));
      } else {
        works = false;
        warn_once(fmt::format("cannot use the cache {}: {}; new kernels will not be stored{}", file,
                              error.what(), is_damage ? " until you remove it or choose another" : ""));
      }
    }
  }
}

std::optional<cache::PlanEntry> DiskCache::find_plan(const std::string& key) {
  std::optional<cache::PlanEntry> entry;
  attempt(is_readable_, [&](cache::Store& store) { entry = store.find_plan(key); });
  return entry;
}

std::optional<std::string> DiskCache::find_blob(const std::string& key) {
  std::optional<std::string> bytes;
  attempt(is_readable_, [&](cache::Store& store) { bytes = store.find_blob(key); });
  return bytes;
}

void DiskCache::put_plan(const cache::PlanEntry& entry) {
  attempt(is_writable_, [&](cache::Store& store) { store.put_plan(entry); });
}

void DiskCache::put_blob(const std::string& key, const std::string& bytes) {
  attempt(is_writable_, [&](cache::Store& store) { store.put_blob(key, bytes); });
}

}  // namespace kiln::detail
