#include "tools/deploy/cargo.h"

#include <nlohmann/json.hpp>

#include "generator/descriptor/state.h"
#include "runtime/core/settings.h"
#include "tools/common/messages.h"
#include "tools/deploy/cache_access.h"
#include "tools/deploy/manifest.h"
#include "tools/deploy/wording.h"

namespace kiln::tools {

void Cargo::add(const std::vector<cache::PlanEntry>& entries, const cache::Blob* blob) {
  if (blob != nullptr) blobs.insert(blob->key);
  for (const cache::PlanEntry& entry : entries) {
    plans.insert(entry.key);
    devices.insert(entry.device);
  }
}

Json Cargo::json() const {
  return {
      {"plans", plans.size()}, {"binaries", blobs.size()}, {"devices", devices.size()}, {"damaged", damaged}};
}

void Cargo::print(std::string_view heading) const {
  fmt::print("{}; plans: {}, binaries: {}{}\n", heading, plans.size(), blobs.size(),
             devices.empty() ? "" : ", for");
  for (const std::string& device : devices) fmt::print("  {}\n", device_text(device));
}

void Cargo::report(const CommonArguments& common, std::string_view verb, const std::string& file) const {
  Json result = json();
  result["file"] = file;
  common.json ? print_json(result) : print(fmt::format("{} {}", verb, file));
}

std::map<std::string, std::string> wanted_descriptors(const std::vector<std::string>& manifests,
                                                      const std::vector<std::string>& dims) {
  std::map<std::string, std::string> places;
  for (const ManifestEntry& entry : read_manifests(manifests, dims)) {
    if (!entry.descriptor) refuse("{}: {}", entry.place, entry.error);
    places.emplace(anonymous(*entry.descriptor).json(), entry.place);
  }
  return places;
}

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

Cargo gather(const CommonArguments& common, const Selection& selection, std::string_view verb,
             const std::function<void(const std::vector<cache::PlanEntry>&, const cache::Blob*)>& take) {
  const std::map<std::string, std::string> wanted = wanted_descriptors(selection.manifests, selection.dims);
  std::map<std::string, std::string> missing = wanted;

  const detail::CacheLayers layers(detail::resolved(common.runtime));
  Cargo cargo;
  const auto is_wanted = [&](const cache::PlanEntry& entry) {
    const auto tuned = layers.find_tuned(entry.key);
    const bool is_outdone = tuned && !tuned->second.wishes.empty() && !detail::is_winner(entry.plan);
    return !cargo.plans.contains(entry.key) && !is_outdone && (entry.pinned || !selection.only_pinned) &&
           (wanted.empty() || (wanted.contains(entry.descriptor) && entry.variant.empty()));
  };
  const auto take_sound = [&](const std::vector<cache::PlanEntry>& plans, const cache::Blob* blob) {
    if (blob != nullptr && layers.has_crashed(blob->key)) {
      cargo.damaged += plans.size();
      return;
    }
    take(plans, blob);
    cargo.add(plans, blob);
    for (const cache::PlanEntry& entry : plans) missing.erase(entry.descriptor);
  };
  for (const std::shared_ptr<cache::Reader>& layer : layers.all) {
    with_file("read", *layer, [&] {
      const std::size_t left_out =
          cache::for_each_blob(*layer, plans_to_copy(*layer, cargo, is_wanted), take_sound);
      cargo.damaged += left_out;
    });
  }
  if (cargo.damaged > 0) warn(fmt::format("damaged plans left out: {}", cargo.damaged));
  if (!missing.empty())
    fail(ErrorCode::not_cached, "{} is not in the cache; prewarm it first", missing.begin()->second);
  if (cargo.plans.empty())
    fail(ErrorCode::not_cached, "the cache holds nothing to {}; prewarm it first", verb);
  return cargo;
}

}  // namespace kiln::tools
