// Checked entries from a store or a compile service, and entries to a store.
#pragma once

#include <set>

#include "cache/remote/http_client.h"
#include "cache/remote/record.h"

namespace kiln::cache {

struct RemoteSettings {
  Endpoint endpoint;
  std::shared_ptr<const Trust> trust;
  std::optional<Key> signer;
  std::chrono::milliseconds timeout;
  /// 0 asks for no compiles.
  std::chrono::milliseconds compile_timeout;
  /// Whether a fetch goes on after a timeout's worth of answers that gave it nothing.
  bool is_patient = false;
  /// None where an op waits, since it can be compiled instead.
  RetryPolicy retrying = {};
  /// Whether a plan in the store is better than the one that a push would put in its place.
  std::function<bool(const PlanEntry& stored, const PlanEntry& own)> is_better = {};
};

/// What came of asking for some plans.
struct FetchResult {
  static constexpr const char* too_slow =
      "it has taken longer than its timeout over ops that it does not have";

  struct Item {
    std::optional<Fetched> found;
    /// Why there is none, unless the remote simply lacks it or has failed as a whole.
    std::string fault;
  };
  std::vector<Item> items;
  /// The first sign that the remote is down or wrong, and the first compile that it did not do.
  std::string fault;
  std::string compile_fault;
  bool has_bad_entry = false;
  bool has_stopped = false;  ///< Some items were not tried, because of `fault`.
};

struct Sent {
  std::size_t plans = 0;
  std::size_t binaries = 0;
  std::size_t bytes = 0;
};

/// Thread-safe.
class Remote {
 public:
  explicit Remote(RemoteSettings settings)
      : settings_(std::move(settings)), http_(settings_.endpoint, settings_.retrying) {}

  std::string name() const { return "the remote " + settings_.endpoint.name; }
  const RemoteSettings& settings() const { return settings_; }

  /// Takes entries with their keys and the keys' parts; one without a descriptor matches any.
  /// Binaries that `find_local` gives are not fetched. Throws no CacheError.
  FetchResult fetch(const std::vector<PlanEntry>& wanted, const FindBlob& find_local, bool asks_to_compile,
                    const IsCancelled& is_cancelled = {});

  // These throw CacheError.
  /// Sends what the store lacks or has otherwise, binaries first. A plan replaces no better one, and an
  /// unsigned one no signed one.
  Sent push(const std::vector<CachedProgram>& programs, const IsCancelled& is_cancelled = {});
  /// The keys of the plans that are listed for a device.
  std::set<std::string> list(const std::string& device, std::int64_t abi);
  /// It reads and rewrites the list, so two at once can lose lines until the next.
  void extend_list(const std::string& device, std::int64_t abi, std::set<std::string> keys);

 private:
  class Fetch;
  struct Object;

  /// Whether the record in the store is to stay in place of the object.
  bool gives_way_to(const Object& object, std::string_view stored) const;
  /// Returns how many it sent.
  std::size_t put(const std::vector<Object>& objects, Sent& sent, const IsCancelled& is_cancelled);
  void drop_those_in_store(std::vector<Object>& objects, std::chrono::milliseconds timeout,
                           const IsCancelled& is_cancelled);

  const RemoteSettings settings_;
  HttpClient http_;
};

}  // namespace kiln::cache
