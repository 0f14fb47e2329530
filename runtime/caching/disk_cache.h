#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "runtime/caching/cache_layers.h"

namespace kiln::detail {

/// The cache and the bundles as ops see them. `cache/` throws at every fault, and this is the one place that
/// turns those into misses: trouble costs a compile and one warning, never the op.
///
/// - A damaged cache is set aside and started anew, unless compiling is off. A damaged bundle serves what it
///   can.
/// - After a failed write, hits still serve, and storing is tried again after a minute.
/// - Hits do not wait for another process's lock. The first miss waits 2 seconds, and later ones do not until
///   the lock has been free.
class DiskCache {
 public:
  /// Takes resolved options.
  explicit DiskCache(const RuntimeOptions& options);

  /// Throws if it is not a bundle.
  void add_bundle(std::string image);

  /// Calls `look` on each layer until it returns true. A layer that fails is passed over.
  bool search(const std::function<bool(cache::Reader&)>& look);
  bool is_bundle(const cache::Reader& layer) const { return &layer != layers_.store.get(); }
  bool holds(const std::string& key);
  bool has_crashed(const std::string& blob_key) const { return layers_.has_crashed(blob_key); }
  /// In the writable cache.
  std::optional<cache::Blob> find_blob(const std::string& key);
  bool has_several_layers();
  /// As CacheLayers::find_tuned.
  std::optional<TuningRecord> find_tuned(const std::string& key);
  /// What tuning found for this op, device and driver, even under an earlier kernel ABI or with its binary
  /// lost.
  std::optional<TuningRecord> earlier_tuning(cache::PlanEntry entry);

  /// Empty if the cache's folder cannot be used.
  std::filesystem::path lease_file();
  /// False if writing is pointless, so that the caller can skip leases and asking the driver for a binary.
  bool takes_writes();
  /// Returns whether they were stored. `waits_longer` is for callers whose whole purpose is to store.
  bool put(const std::vector<cache::PlanEntry>& plans, const cache::Blob* blob, bool waits_longer);
  /// False if a pin could not be written.
  bool note_use(const cache::PlanEntry& entry, bool pins);

  /// Whether a feature passed the check that has this key. Only the writable cache keeps these.
  std::optional<bool> find_verdict(const std::string& key);
  void put_verdict(const std::string& key, bool passed);

  void warn_once(const std::string& message);

 private:
  using Clock = std::chrono::steady_clock;

  bool write(const std::function<void(cache::Store&)>& action);
  /// Returns whether the trouble was damage that is now out of the way.
  bool recover(const cache::Reader& layer, const cache::CacheError& error, std::string_view verb);

  std::mutex mutex_;
  CacheLayers layers_;
  /// Why there is no store, if the user would expect one.
  std::string lack_of_store_;
  bool has_default_place_;
  bool may_rebuild_;
  std::function<void(std::string_view)> on_warning_;
  std::atomic<bool> has_folder_ = false;
  std::atomic<Clock::time_point> no_writes_until_{};
  std::atomic<bool> has_warned_ = false;
};

}  // namespace kiln::detail
