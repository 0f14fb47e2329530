#include "tools/deploy/cache_access.h"

#include "runtime/core/settings.h"
#include "tools/common/messages.h"

namespace kiln::tools {
namespace {

bool would_undo_tuning(cache::Store& store, const cache::PlanEntry& entry) {
  try {
    const std::optional<cache::PlanEntry> own = store.find_plan(entry.key);
    const auto rank = [](const std::string& plan) {
      return std::pair(detail::is_winner(plan), detail::tuning_in(plan).has_value());
    };
    return own && rank(own->plan) > rank(entry.plan) && store.find_blob(own->blob_key);
  } catch (const cache::CacheError&) {
    return false;
  }
}

}  // namespace

std::shared_ptr<cache::Store> writable_cache(const CommonArguments& common) {
  const RuntimeOptions options = detail::resolved(common.runtime);
  if (options.cache.empty()) refuse("there is no default cache, as HOME is not set; pass --cache");
  std::shared_ptr<cache::Store> store = detail::CacheLayers(options).store;
  if (!store) refuse("{} is a bundle, which is never written", options.cache.string());
  return store;
}

bool change_cache(cache::Store& store, const std::function<void()>& change) {
  return with_file("change", store, [&] {
    try {
      change();
      return false;
    } catch (const cache::CacheError& error) {
      if (error.cause() != cache::CacheError::Cause::damage || !store.set_aside()) throw;
      warn(fmt::format("{} is damaged ({}); it is now {}", store.name(), error.what(),
                       store.damaged_file().string()));
      change();
      return true;
    }
  });
}

bool store_pinned(cache::Store& store, const std::vector<cache::PlanEntry>& plans, const cache::Blob* blob) {
  return change_cache(store, [&] {
    std::vector<cache::PlanEntry> taken;
    std::vector<std::string> kept;
    for (const cache::PlanEntry& entry : plans) {
      if (would_undo_tuning(store, entry)) {
        kept.push_back(entry.key);
      } else {
        taken.emplace_back(entry).pinned = true;
      }
    }
    if (!taken.empty()) store.put(taken, blob);
    if (!kept.empty()) store.set_pinned(kept, true);
  });
}

}  // namespace kiln::tools
