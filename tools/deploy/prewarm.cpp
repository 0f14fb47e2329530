#include <map>
#include <numeric>
#include <set>

#include <nlohmann/json.hpp>

#include "generator/descriptor/state.h"
#include "runtime/caching/cache_key.h"
#include "tools/common/messages.h"
#include "tools/common/program.h"
#include "tools/common/progress_bar.h"
#include "tools/deploy/cache_access.h"
#include "tools/deploy/chosen_device.h"
#include "tools/deploy/manifest.h"
#include "tools/deploy/wording.h"
#include "tools/deploy/workers.h"

namespace kiln::tools {
namespace {

constexpr const char* damaged_descriptor = "a stored descriptor is damaged, so its op cannot be rebuilt";

class Prewarming {
 public:
  Prewarming(const CommonArguments& common, const PrewarmArguments& arguments)
      : common_(common), arguments_(arguments), options_(options_for(common, arguments.look_up)) {}

  int run() {
    for (ManifestEntry& entry : read_manifests(arguments_.manifests, arguments_.model))
      add(std::move(entry), true);
    if (arguments_.from_cache) add_stored_descriptors();
    if (arguments_.check || items_.empty()) {
      check();
    } else {
      build();
    }
    return report();
  }

 private:
  void add(ManifestEntry entry, bool pins) {
    if (entry.descriptor) {
      const auto [known, is_new] =
          item_by_json_.try_emplace(anonymous(*entry.descriptor).json(), items_.size());
      if (is_new) {
        items_.push_back({*entry.descriptor, false});
        entries_of_item_.emplace_back();
      }
      items_[known->second].pins |= pins;
      entries_of_item_[known->second].push_back(entries_.size());
    } else {
      complain(entry.place, entry.error);
    }
    entries_.push_back(std::move(entry));
  }

  void add_stored_descriptors() {
    std::map<std::string, bool> is_pinned;
    const auto note = [&](const cache::PlanEntry& entry) {
      if (entry.variant.empty()) is_pinned[entry.descriptor] |= entry.pinned;
    };
    // The store is closed again before any worker is forked.
    for (const std::shared_ptr<cache::Reader>& layer : detail::CacheLayers(options_).all) {
      const cache::Listing listing = with_file("read", *layer, [&] { return layer->list_all(); });
      for (const cache::ListedPlan& plan : listing.sound) note(plan.entry);
      for (const cache::PlanEntry& entry : listing.damaged) {
        if (detail::has_sound_key(entry)) {
          note(entry);
        } else {
          unreadable_.push_back(layer->name());
          complain(layer->name(), damaged_descriptor);
        }
      }
    }
    if (is_pinned.empty() && entries_.empty())
      fail(ErrorCode::io, "the cache holds no descriptors to rebuild");
    for (const auto& [json, pinned] : is_pinned) {
      ManifestEntry entry{fmt::format("stored descriptor {:.200}", json), std::nullopt};
      try {
        entry.descriptor = Descriptor::parse(json);
      } catch (const Error& error) {
        entry.error = error.what();
      }
      add(std::move(entry), pinned);
    }
  }

  /// Returns the line to print.
  std::string note_failure(std::size_t item, const std::string& error) {
    for (const std::size_t entry : entries_of_item_[item]) entries_[entry].error = error;
    return fmt::format("{} ({}): {}", entries_[entries_of_item_[item][0]].place,
                       items_[item].descriptor.type(), error);
  }

  bool has_failed(std::size_t item) const { return !entries_[entries_of_item_[item][0]].error.empty(); }

  /// The items that no layer holds. It changes nothing, not even a damaged cache.
  std::vector<std::size_t> absent_items(bool warns) const {
    if (summary_.device.id == "cpu") return {};
    const std::string fingerprint = detail::fingerprint_of(summary_.device);
    const detail::CacheLayers layers(options_);
    std::set<const cache::Reader*> troubled;
    std::vector<std::size_t> absent;
    for (std::size_t i = 0; i < items_.size(); ++i) {
      const std::string key = detail::keyed_entry(items_[i].descriptor, fingerprint).key;
      const bool is_held = std::ranges::any_of(layers.all, [&](const std::shared_ptr<cache::Reader>& layer) {
        try {
          return layers.holds(*layer, key);
        } catch (const cache::CacheError& error) {
          if (warns && troubled.insert(layer.get()).second)
            warn(fmt::format("cannot use {}: {}", layer->name(), error.what()));
          return false;
        }
      });
      if (!is_held) absent.push_back(i);
    }
    return absent;
  }

  void check() {
    summary_.device = device_for(common_, arguments_.look_up);
    for (const std::size_t item : absent_items(true))
      fmt::print(stderr, "kiln: {}\n", note_failure(item, "it is not in the cache"));
  }

  void build_items(const std::vector<std::size_t>& chosen) {
    std::vector<WorkItem> work;
    work.reserve(chosen.size());
    for (const std::size_t item : chosen) work.push_back(items_[item]);
    ProgressBar bar(work.size());
    WorkSettings settings{options_, arguments_.jobs, arguments_.batch_size,
                          [&](std::size_t position, const std::string& error) {
                            if (!error.empty()) bar.say("error: " + note_failure(chosen[position], error));
                            bar.advance();
                          }};
    settings.runtime.on_warning = [&](std::string_view message) {
      bar.say(fmt::format("warning: {}", message));
    };
    settings.runtime.on_progress = [&](const CompileProgress& kernels) {
      bar.set_kernels(kernels.done, kernels.total);
    };
    const WorkSummary done = run_workers(work, settings);
    summary_ = {done.device, summary_.compiled + done.compiled, summary_.cache_hits + done.cache_hits,
                std::max(summary_.workers, done.workers), summary_.remote_hits + done.remote_hits};
  }

  /// What was done and has gone again, as when the cache turns out to be damaged half-way and is set aside.
  std::vector<std::size_t> lost_items() const {
    std::vector<std::size_t> lost = absent_items(false);
    std::erase_if(lost, [&](std::size_t item) { return has_failed(item) || !items_[item].pins; });
    return lost;
  }

  void build() {
    std::vector<std::size_t> all(items_.size());
    std::iota(all.begin(), all.end(), 0);
    build_items(all);
    if (const std::vector<std::size_t> lost = lost_items(); !lost.empty()) {
      build_items(lost);
      for (const std::size_t item : lost_items())
        fmt::print(stderr, "kiln: error: {}\n", note_failure(item, "it does not stay in the cache"));
    }
    const std::shared_ptr<cache::Store> store = detail::CacheLayers(options_).store;
    if (!store || summary_.device.id == "cpu") return;
    if (arguments_.from_cache) release_replaced(*store);
    std::error_code error;
    const std::uintmax_t bytes = std::filesystem::file_size(store->file(), error);
    if (!error && summary_.compiled + summary_.remote_hits > 0 && bytes > *options_.cache_max_bytes) {
      warn(fmt::format("pinned entries make the cache {}, past its cap of {}, so it will keep nothing else",
                       size_text(bytes), size_text(*options_.cache_max_bytes)));
    }
  }

  /// What this device's earlier drivers or an earlier Kiln left may now be evicted in its turn.
  void release_replaced(cache::Store& store) const {
    const std::string fingerprint = detail::fingerprint_of(summary_.device);
    std::vector<std::string> keys;
    for (const auto& [entry, bytes] : with_file("read", store, [&] { return store.list(); })) {
      const auto item = item_by_json_.find(entry.descriptor);
      if (!entry.pinned || item == item_by_json_.end() || has_failed(item->second)) continue;
      if (detail::is_same_hardware(entry.device, fingerprint) &&
          entry.key != detail::keyed_entry(items_[item->second].descriptor, fingerprint).key)
        keys.push_back(entry.key);
    }
    if (!keys.empty()) change_cache(store, [&] { store.set_pinned(keys, false); });
  }

  int report() const {
    Json missing = Json::array();
    Json errors = Json::array();
    bool has_bad_input = false;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      if (entries_[i].error.empty()) continue;
      missing.push_back(i + 1);
      errors.push_back({{"entry", i + 1}, {"place", entries_[i].place}, {"error", entries_[i].error}});
      has_bad_input |= !entries_[i].descriptor;
    }
    for (const std::string& layer : unreadable_)
      errors.push_back({{"entry", nullptr}, {"place", layer}, {"error", damaged_descriptor}});
    if (common_.json) {
      print_json({{"device", summary_.device.name},
                  {"compiled", summary_.compiled},
                  {"cache_hits", summary_.cache_hits},
                  {"remote_hits", summary_.remote_hits},
                  {"workers", summary_.workers},
                  {"descriptors", entries_.size()},
                  {"missing", missing},
                  {"errors", errors}});
    } else {
      fmt::print("{} of {} descriptors are cached for {}; kernels compiled: {}{}\n",
                 entries_.size() - missing.size(), entries_.size(), summary_.device.name, summary_.compiled,
                 options_.remote.url->empty() ? "" : fmt::format(", fetched: {}", summary_.remote_hits));
    }
    return has_bad_input ? exit_bad_input : errors.empty() ? 0 : exit_failed;
  }

  const CommonArguments& common_;
  const PrewarmArguments& arguments_;
  const RuntimeOptions options_;
  std::vector<ManifestEntry> entries_;
  /// Each distinct descriptor once.
  std::vector<WorkItem> items_;
  std::vector<std::vector<std::size_t>> entries_of_item_;
  std::map<std::string, std::size_t> item_by_json_;
  /// The layer of each stored descriptor that is damaged.
  std::vector<std::string> unreadable_;
  WorkSummary summary_;
};

}  // namespace

int prewarm(const CommonArguments& common, const PrewarmArguments& arguments) {
  if (arguments.manifests.empty() && !arguments.from_cache) refuse("give a manifest, or --from-cache");
  return Prewarming(common, arguments).run();
}

}  // namespace kiln::tools
