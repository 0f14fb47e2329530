// `kiln cache export` and `import`.
#include <map>
#include <set>

#include <nlohmann/json.hpp>

#include "cache/bundle.h"
#include "runtime/settings.h"
#include "tools/cli/deployment.h"
#include "tools/cli/manifest.h"
#include "tools/common/files.h"
#include "tools/common/program.h"

namespace kiln::tools {
namespace {

/// Counts what is copied.
struct Cargo {
  void add(const std::vector<cache::PlanEntry>& entries, const cache::Blob* blob) {
    if (blob != nullptr) blobs.insert(blob->key);
    for (const cache::PlanEntry& entry : entries) {
      plans.insert(entry.key);
      devices.insert(entry.device);
    }
  }

  void report(const CommonArguments& common, std::string_view verb, const std::string& file) const {
    if (common.json) {
      print_json({{"file", file},
                  {"plans", plans.size()},
                  {"binaries", blobs.size()},
                  {"devices", devices.size()},
                  {"damaged", damaged}});
      return;
    }
    fmt::print("{} {}; plans: {}, binaries: {}, for\n", verb, file, plans.size(), blobs.size());
    for (const std::string& device : devices) fmt::print("  {}\n", device_text(device));
  }

  std::set<std::string> plans;
  std::set<std::string> blobs;
  std::set<std::string> devices;
  std::size_t damaged = 0;
};

/// The place of each descriptor.
std::map<std::string, std::string> wanted_descriptors(const ExportArguments& arguments) {
  std::map<std::string, std::string> places;
  for (const ManifestEntry& entry : read_manifests(arguments.manifests, arguments.dims)) {
    if (!entry.descriptor) refuse("{}: {}", entry.place, entry.error);
    places.emplace(entry.descriptor->json(), entry.place);
  }
  return places;
}

/// The sound plans that `is_wanted`. The others that fail their checksums are counted.
std::vector<cache::PlanEntry> plans_to_copy(cache::Reader& source, Cargo& cargo,
                                            const std::function<bool(const cache::PlanEntry&)>& is_wanted) {
  const std::int64_t total = source.totals().plans;
  std::vector<cache::ListedPlan> sound = source.list();
  cargo.damaged += std::max<std::int64_t>(total - std::ssize(sound), 0);
  std::vector<cache::PlanEntry> plans;
  for (cache::ListedPlan& plan : sound) {
    if (is_wanted(plan.entry)) plans.push_back(std::move(plan.entry));
  }
  return plans;
}

std::unique_ptr<cache::Bundle> open_given_bundle(const std::string& file) {
  auto bundle =
      std::filesystem::is_regular_file(file)
          ? std::make_unique<cache::Bundle>(file)
          : std::make_unique<cache::Bundle>(cache::Bundle::Image{read_file(file, std::size_t{1} << 31U)});
  try {
    bundle->open();
  } catch (const cache::CacheError& error) {
    refuse("cannot import {}: {}", file, error.what());
  }
  return bundle;
}

}  // namespace

int cache_export(const CommonArguments& common, const ExportArguments& arguments) {
  namespace fs = std::filesystem;
  const std::string& file = arguments.file;
  if (file == "-" || (fs::exists(file) && !fs::is_regular_file(file)))
    refuse("a bundle needs a file, which {} is not", file);
  if (fs::exists(file) && fs::file_size(file) > 0 && !cache::is_bundle(file))
    refuse("{} exists and is not a bundle, so it will not be replaced", file);
  const std::map<std::string, std::string> wanted = wanted_descriptors(arguments);
  std::map<std::string, std::string> missing = wanted;

  const detail::CacheLayers layers(detail::resolved(common.runtime));
  cache::BundleWriter writer;
  Cargo cargo;
  const auto is_wanted = [&](const cache::PlanEntry& entry) {
    return !cargo.plans.contains(entry.key) && (entry.pinned || !arguments.only_pinned) &&
           (wanted.empty() || (wanted.contains(entry.descriptor) && entry.variant.empty()));
  };
  const auto take = [&](const std::vector<cache::PlanEntry>& plans, const cache::Blob* blob) {
    if (blob != nullptr && layers.has_crashed(blob->key)) {
      cargo.damaged += plans.size();
      return;
    }
    writer.add(plans, blob);
    cargo.add(plans, blob);
    for (const cache::PlanEntry& entry : plans) missing.erase(entry.descriptor);
  };
  for (const std::shared_ptr<cache::Reader>& layer : layers.all) {
    with_file("read", *layer, [&] {
      const std::size_t left_out =
          cache::for_each_blob(*layer, plans_to_copy(*layer, cargo, is_wanted), take);
      cargo.damaged += left_out;
    });
  }
  if (cargo.damaged > 0) warn(fmt::format("damaged plans left out: {}", cargo.damaged));
  if (!missing.empty())
    fail(ErrorCode::not_cached, "{} is not in the cache; prewarm it first", missing.begin()->second);
  if (cargo.plans.empty()) fail(ErrorCode::not_cached, "the cache holds nothing to export; prewarm it first");

  OutputFiles files;
  files.write(file, {std::move(writer).finish()});
  files.commit();
  // One that anyone can write to would not be trusted.
  std::error_code ignored;
  fs::permissions(file, fs::perms::others_write, fs::perm_options::remove, ignored);
  cargo.report(common, "exported", file);
  return 0;
}

int cache_import(const CommonArguments& common, const std::string& file) {
  const std::unique_ptr<cache::Bundle> bundle = open_given_bundle(file);
  const std::shared_ptr<cache::Store> store = writable_cache(common);
  Cargo cargo;
  with_file("read", *bundle, [&] {
    const std::vector<cache::PlanEntry> all =
        plans_to_copy(*bundle, cargo, [](const cache::PlanEntry&) { return true; });
    bool was_set_aside = false;
    const auto take = [&](const std::vector<cache::PlanEntry>& plans, const cache::Blob* blob) {
      was_set_aside |= change_cache(*store, [&] { store->put(plans, blob); });
      cargo.add(plans, blob);
    };
    const std::size_t left_out = cache::for_each_blob(*bundle, all, take);
    cargo.damaged += left_out;
    // What had been copied by then went with the damaged file.
    if (was_set_aside) cache::for_each_blob(*bundle, all, take);
  });
  cargo.report(common, "imported", file);
  if (cargo.damaged == 0) return 0;
  fmt::print(stderr, "kiln: error: {} is damaged; plans left out: {}\n", file, cargo.damaged);
  return exit_failed;
}

}  // namespace kiln::tools
