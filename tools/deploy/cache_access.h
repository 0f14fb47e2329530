// The cache as commands see it: unlike an op, a command fails when the cache does.
#pragma once

#include "generator/base/fail.h"
#include "runtime/caching/cache_layers.h"
#include "tools/common/common_arguments.h"

namespace kiln::tools {

/// Runs `action`, and turns a CacheError into an Error that starts "cannot VERB the cache FILE".
template <typename File, typename Action>
decltype(auto) with_file(std::string_view verb, const File& file, Action action) {
  try {
    return action();
  } catch (const cache::CacheError& error) {
    fail(ErrorCode::io, "cannot {} {}: {}", verb, file.name(), error.what());
  }
}

/// Refuses where there is none.
std::shared_ptr<cache::Store> writable_cache(const CommonArguments& common);
/// Changes the store. If that turns out to be damaged, it is set aside first, and the result is true.
bool change_cache(cache::Store& store, const std::function<void()>& change);
/// Stores and pins plans from elsewhere. Where the cache has tuned an op further, it pins its own entry.
/// The result is as for change_cache.
bool store_pinned(cache::Store& store, const std::vector<cache::PlanEntry>& plans, const cache::Blob* blob);

}  // namespace kiln::tools
