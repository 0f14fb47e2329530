#pragma once

#include <memory>
#include <vector>

#include <kiln/runtime.h>

#include "cache/seal.h"
#include "cache/store.h"
#include "runtime/caching/tuning_record.h"

namespace kiln::detail {

/// The files that a look-up goes through. Nothing is opened until it is read.
struct CacheLayers {
  /// Takes resolved options.
  explicit CacheLayers(const RuntimeOptions& options);

  /// Whether a process died while the driver was loading this blob.
  bool has_crashed(const std::string& blob_key) const;
  /// Whether the layer has a plan with this key and its binary, fit to load. Throws CacheError.
  bool holds(cache::Reader& layer, const std::string& key) const;
  /// The name of the first layer that holds a winner of `kiln tune`, or else any record of it. One that
  /// cannot be read is passed over.
  std::optional<std::pair<std::string, TuningRecord>> find_tuned(const std::string& key) const;

  /// What every bundle must pass. Null if no key is trusted.
  std::shared_ptr<const cache::SealChecker> checker;
  /// Null if there is no writable cache.
  std::shared_ptr<cache::Store> store;
  /// In the order of a look-up: the store, then the bundles.
  std::vector<std::shared_ptr<cache::Reader>> all;
};

}  // namespace kiln::detail
