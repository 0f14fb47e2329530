// The commands that inspect and tidy a cache.
#include <set>
#include <utility>

#include <nlohmann/json.hpp>

#include "cache/bundle.h"
#include "cache/format.h"
#include "generator/schedule/launch.h"
#include "runtime/caching/cache_key.h"
#include "runtime/core/settings.h"
#include "runtime/remote/tier.h"
#include "tools/common/messages.h"
#include "tools/common/program.h"
#include "tools/deploy/cache_access.h"
#include "tools/deploy/commands.h"
#include "tools/deploy/wording.h"

namespace kiln::tools {
namespace {

namespace fs = std::filesystem;

struct Inspected {
  fs::path file;
  std::unique_ptr<cache::Reader> reader;
  bool is_bundle;
};

/// The file named, or else the cache.
Inspected open_for_inspection(const CommonArguments& common, const std::string& named,
                              bool checks_signatures = false) {
  if (!named.empty() && !fs::exists(named)) refuse("cannot read {}: No such file or directory", named);
  const fs::path file = named.empty() ? detail::resolved(common.runtime).cache : fs::path(named);
  if (file.empty()) refuse("there is no default cache, as HOME is not set; pass --cache");
  const auto checker = checks_signatures ? detail::bundle_checker(detail::resolved(common.runtime)) : nullptr;
  // A cache has no signatures, so it must not pass for a bundle that has.
  const bool must_be_bundle = checker && (!named.empty() || file.extension() == ".kiln");
  if (must_be_bundle || cache::is_bundle(file))
    return {file, std::make_unique<cache::Bundle>(file, checker), true};
  return {file, std::make_unique<cache::Store>(file), false};
}

std::uint64_t bytes_of_file(const fs::path& file) {
  std::error_code error;
  const std::uint64_t bytes = fs::file_size(file, error);
  return error ? 0 : bytes;
}

/// Nothing if the file is too damaged to tell.
std::int64_t plans_in(cache::Store& store) {
  try {
    return store.totals().plans;
  } catch (const cache::CacheError&) {
    return 0;
  }
}

int remove_and_report(const CommonArguments& common, cache::Store& store,
                      const std::function<void()>& remove) {
  const std::int64_t plans_before = plans_in(store);
  const std::uint64_t bytes_before = bytes_of_file(store.file());
  change_cache(store, remove);
  const std::int64_t plans = plans_in(store);
  const std::int64_t removed = std::max<std::int64_t>(plans_before - plans, 0);
  const std::uint64_t bytes = bytes_of_file(store.file());
  const std::uint64_t freed = bytes_before - std::min(bytes, bytes_before);
  if (common.json) {
    print_json({{"removed", removed}, {"freed_bytes", freed}, {"plans", plans}, {"file_bytes", bytes}});
  } else {
    fmt::print("plans removed: {} ({}); plans left: {} ({})\n", removed, size_text(freed), plans,
               size_text(bytes));
  }
  return 0;
}

/// They have no word size, as the machine may run both 32-bit and 64-bit programs.
std::set<std::string> own_fingerprints() {
  std::set<std::string> fingerprints;
  for (const DeviceInfo& device : devices()) {
    if (device.id != "cpu") fingerprints.insert(detail::without_word_size(detail::fingerprint_of(device)));
  }
  if (fingerprints.empty())
    fail(ErrorCode::device_not_found, "no OpenCL device was found, so --stale would remove everything");
  return fingerprints;
}

}  // namespace

int cache_stats(const CommonArguments& common, const std::string& named) {
  const Inspected opened = open_for_inspection(common, named);
  const cache::Totals totals = with_file("read", *opened.reader, [&] { return opened.reader->totals(); });
  const std::uint64_t max_bytes = *detail::resolved(common.runtime).cache_max_bytes;
  const bool has_cap = !opened.is_bundle && max_bytes != cache::StoreOptions{}.max_bytes;
  const char* kind = opened.is_bundle ? "bundle" : "cache";
  if (common.json) {
    print_json({{"file", opened.file.string()},
                {"kind", kind},
                {"file_bytes", bytes_of_file(opened.file)},
                {"max_bytes", has_cap ? Json(max_bytes) : Json()},
                {"schema_version", cache::schema_version},
                {"plans", totals.plans},
                {"pinned", totals.pinned},
                {"binaries", totals.blobs},
                {"binary_bytes", totals.blob_bytes},
                {"devices", totals.devices}});
  } else {
    fmt::print("{:<10}{}\nsize      {}{}\nplans     {} ({} pinned)\nbinaries  {} ({})\ndevices   {}\n", kind,
               opened.file.string(), size_text(bytes_of_file(opened.file)),
               has_cap ? " of " + size_text(max_bytes) : "", totals.plans, totals.pinned, totals.blobs,
               size_text(totals.blob_bytes), totals.devices);
  }
  return 0;
}

int cache_list(const CommonArguments& common, const std::string& named) {
  const Inspected opened = open_for_inspection(common, named);
  auto [plans, damaged] = with_file("read", *opened.reader, [&] { return opened.reader->list_all(); });
  std::ranges::stable_sort(
      plans, {}, [](const cache::ListedPlan& plan) -> const std::string& { return plan.entry.device; });
  Json entries = Json::array();
  std::string last_device;
  for (const auto& [entry, blob_bytes] : plans) {
    const std::optional<detail::TuningRecord> tuned = detail::tuning_in(entry.plan);
    if (common.json) {
      entries.push_back({{"key", entry.key},
                         {"descriptor", Json::parse(entry.descriptor)},
                         {"device", Json::parse(entry.device)},
                         {"kernel_abi", entry.abi},
                         {"schedule", entry.variant},
                         {"tuning", tuning_json(tuned)},
                         {"binary", entry.blob_key},
                         {"binary_bytes", blob_bytes},
                         {"pinned", entry.pinned},
                         {"created", entry.created / 1000},
                         {"used", entry.used / 1000}});
      continue;
    }
    if (std::exchange(last_device, entry.device) != entry.device)
      fmt::print("{}\n", device_text(entry.device));
    fmt::print("  {:.12}  {:>10}  {:<6}  {}\n", entry.key, size_text(blob_bytes),
               entry.pinned ? "pinned" : "", entry.descriptor);
    if (tuned) fmt::print("{:36}{}\n", "", tuning_text(tuned));
  }
  if (common.json) print_json(entries);
  if (damaged.empty()) return 0;
  complain(opened.reader->name(), fmt::format("it is damaged; plans left out: {}", damaged.size()));
  return exit_failed;
}

int cache_verify(const CommonArguments& common, const std::string& named) {
  const Inspected opened = open_for_inspection(common, named, true);
  const std::vector<std::string> faults =
      with_file("read", *opened.reader, [&] { return opened.reader->verify(); });
  if (common.json) {
    print_json({{"file", opened.file.string()}, {"sound", faults.empty()}, {"faults", faults}});
  } else if (faults.empty()) {
    fmt::print("{} is sound; plans checked: {}\n", opened.reader->name(), opened.reader->totals().plans);
  } else {
    fmt::print("{}\n{} is not sound; {}\n", fmt::join(faults, "\n"), opened.reader->name(),
               opened.is_bundle ? "export or copy it again" : "`kiln cache prune` removes what is damaged");
  }
  return faults.empty() ? 0 : exit_failed;
}

int cache_prune(const CommonArguments& common, const PruneArguments& arguments) {
  const std::shared_ptr<cache::Store> store = writable_cache(common);
  const std::set<std::string> fingerprints = arguments.stale ? own_fingerprints() : std::set<std::string>{};
  return remove_and_report(common, *store, [&] {
    constexpr double day = 24 * 60 * 60 * 1000;
    std::vector<std::string> unwanted;
    for (const auto& [entry, bytes] : store->list()) {
      const bool is_old =
          arguments.older_than_days >= 0 && (arguments.unpin || !entry.pinned) &&
          static_cast<double>(cache::time_now() - entry.used) / day > arguments.older_than_days;
      const bool is_stale =
          arguments.stale && (entry.abi != kernel_abi_version ||
                              !fingerprints.contains(detail::without_word_size(entry.device)));
      if (is_old || is_stale) unwanted.push_back(entry.key);
    }
    store->prune(unwanted, arguments.unpin);
  });
}

int cache_clear(const CommonArguments& common) {
  const std::shared_ptr<cache::Store> store = writable_cache(common);
  return remove_and_report(common, *store, [&] { store->clear(); });
}

}  // namespace kiln::tools
