#include "tools/deploy/transfer.h"

#include <nlohmann/json.hpp>

#include "generator/descriptor/state.h"
#include "generator/schedule/launch.h"
#include "runtime/caching/cache_key.h"
#include "runtime/core/settings.h"
#include "tools/common/messages.h"
#include "tools/deploy/cache_access.h"
#include "tools/deploy/manifest.h"
#include "tools/deploy/suspect_binaries.h"
#include "tools/deploy/wording.h"

namespace kiln::tools {
namespace {

class Gathering {
 public:
  Gathering(const CommonArguments& common, const Selection& selection, const TakePlans& take)
      : options_(detail::resolved(common.runtime)),
        layers_(options_),
        only_pinned_(selection.only_pinned),
        wanted_(wanted_descriptors(selection.manifests, selection.model)),
        missing_(wanted_),
        take_(take) {}

  TransferSummary run(std::string_view verb) {
    // All marks are settled first, as they decide which layer's tuning counts.
    std::vector<std::vector<cache::PlanEntry>> selected;
    for (const std::shared_ptr<cache::Reader>& layer : layers_.all)
      with_file("read", *layer, [&] { selected.push_back(select_from(*layer)); });
    for (std::size_t i = 0; i < selected.size(); ++i)
      with_file("read", *layers_.all[i], [&] { copy(*layers_.all[i], std::move(selected[i])); });

    // Another layer may have had a sound copy.
    std::erase_if(lost_, [&](const auto& plan) { return summary_.plans.contains(plan.first); });
    if (!lost_.empty()) {
      fail(ErrorCode::io,
           "cannot {} everything, as {} is damaged; plans lost: {}. `kiln prewarm --from-cache` rebuilds "
           "what it can, and `kiln cache prune` removes the rest from a cache",
           verb, lost_.begin()->second->name(), lost_.size());
    }
    if (!missing_.empty())
      fail(ErrorCode::not_cached, "{} is not in the cache for this version of Kiln; prewarm it first",
           missing_.begin()->second);
    if (summary_.plans.empty())
      fail(ErrorCode::not_cached, "the cache holds nothing to {}; prewarm it first", verb);
    return summary_;
  }

 private:
  bool is_selected(const cache::PlanEntry& entry) const {
    return (entry.pinned || !only_pinned_) &&
           (wanted_.empty() || (wanted_.contains(entry.descriptor) && entry.variant.empty()));
  }

  std::vector<cache::PlanEntry> select_from(cache::Reader& layer) {
    cache::Listing listing = layer.list_all();
    for (const cache::PlanEntry& entry : listing.damaged) {
      if (!detail::has_sound_key(entry) || is_selected(entry)) lost_.emplace(entry.key, &layer);
    }
    std::vector<cache::PlanEntry> plans;
    for (cache::ListedPlan& plan : listing.sound) {
      if (is_selected(plan.entry)) plans.push_back(std::move(plan.entry));
    }
    retry_marked_binaries(options_, layers_, layer, plans);
    return plans;
  }

  void copy(cache::Reader& layer, std::vector<cache::PlanEntry> plans) {
    std::erase_if(plans, [&](const cache::PlanEntry& entry) {
      const auto tuned = layers_.find_tuned(entry.key);
      const bool is_outdone = tuned && !tuned->second.hints.empty() && !detail::is_winner(entry.plan);
      return is_outdone || summary_.plans.contains(entry.key);
    });
    const auto take = [&](const std::vector<cache::PlanEntry>& users, const cache::Blob* blob) {
      take_(users, blob);
      summary_.add(users, blob);
      for (const cache::PlanEntry& entry : users) {
        if (entry.abi >= kernel_abi_version) missing_.erase(entry.descriptor);
      }
    };
    // Since the listing, another process may have evicted a plan or given it a new binary, which is no
    // damage.
    std::vector<cache::PlanEntry> current;
    for (const cache::PlanEntry& entry : cache::for_each_blob(layer, std::move(plans), take)) {
      if (std::optional<cache::PlanEntry> found = layer.find_plan(entry.key))
        current.push_back(std::move(*found));
    }
    for (const cache::PlanEntry& entry : cache::for_each_blob(layer, std::move(current), take))
      lost_.emplace(entry.key, &layer);
  }

  const RuntimeOptions options_;
  const detail::CacheLayers layers_;
  const bool only_pinned_;
  const std::map<std::string, std::string> wanted_;
  std::map<std::string, std::string> missing_;
  const TakePlans& take_;
  /// The keys of damaged plans, each with its layer.
  std::multimap<std::string, const cache::Reader*> lost_;
  TransferSummary summary_;
};

}  // namespace

void TransferSummary::add(const std::vector<cache::PlanEntry>& entries, const cache::Blob* blob) {
  if (blob != nullptr) blobs.insert(blob->key);
  for (const cache::PlanEntry& entry : entries) {
    plans.insert(entry.key);
    devices.insert(entry.device);
  }
}

Json TransferSummary::json() const {
  return {
      {"plans", plans.size()}, {"binaries", blobs.size()}, {"devices", devices.size()}, {"damaged", damaged}};
}

void TransferSummary::print(std::string_view heading) const {
  fmt::print("{}; plans: {}, binaries: {}{}\n", heading, plans.size(), blobs.size(),
             devices.empty() ? "" : ", for");
  for (const std::string& device : devices) fmt::print("  {}\n", device_text(device));
}

void TransferSummary::report(const CommonArguments& common, std::string_view verb,
                             const std::string& file) const {
  Json result = json();
  result["file"] = file;
  common.json ? print_json(result) : print(fmt::format("{} {}", verb, file));
}

std::map<std::string, std::string> wanted_descriptors(const std::vector<std::string>& manifests,
                                                      const ModelArguments& model) {
  std::map<std::string, std::string> places;
  for (const ManifestEntry& entry : read_manifests(manifests, model)) {
    if (!entry.descriptor) refuse("{}: {}", entry.place, entry.error);
    places.emplace(anonymous(*entry.descriptor).json(), entry.place);
  }
  return places;
}

TransferSummary gather(const CommonArguments& common, const Selection& selection, std::string_view verb,
                       const TakePlans& take) {
  return Gathering(common, selection, take).run(verb);
}

}  // namespace kiln::tools
