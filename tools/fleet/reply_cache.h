#pragma once

#include <chrono>
#include <mutex>
#include <unordered_map>

#include "cache/remote/crypto.h"
#include "runtime/caching/disk_cache.h"
#include "tools/fleet/http_server.h"

namespace kiln::tools {

/// The cache and the bundles as the bodies of replies, signed. Thread-safe. Each gives null for a miss.
class ReplyCache {
 public:
  /// Takes resolved options.
  explicit ReplyCache(const RuntimeOptions& options);

  SharedText plan(const std::string& key);
  SharedText binary(const std::string& key);
  SharedText plan_and_binary(const std::string& key);
  /// The same for an entry that the cache may not hold.
  SharedText plan_and_binary(const cache::CachedProgram& cached);
  SharedText list(const std::string& key);

  detail::DiskCache& disk() { return disk_; }

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<cache::CachedProgram> find(const std::string& plan_key);
  std::string record_of(const cache::CachedProgram& cached) const;
  std::string record_and_binary(const cache::CachedProgram& cached) const;
  /// Bodies stay in memory for a few seconds, so that a change to the files shows soon.
  SharedText remembered(const std::string& name, const std::function<std::optional<std::string>()>& make);

  detail::DiskCache disk_;
  const std::optional<cache::Key> signer_;
  std::mutex mutex_;
  std::unordered_map<std::string, SharedText> bodies_;
  std::size_t body_bytes_ = 0;
  Clock::time_point last_emptied_ = Clock::now();
};

}  // namespace kiln::tools
