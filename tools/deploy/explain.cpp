// `kiln cache explain`.
#include <nlohmann/json.hpp>

#include "runtime/caching/cache_key.h"
#include "tools/common/files.h"
#include "tools/common/messages.h"
#include "tools/deploy/cache_access.h"
#include "tools/deploy/chosen_device.h"
#include "tools/deploy/wording.h"

namespace kiln::tools {
namespace {

Json reason(std::string_view part, const std::string& message) {
  return {{"part", part}, {"message", message}};
}

Json changed_part(std::string_view part, std::string_view name, const Json& stored, const Json& wanted) {
  const auto shown = [](const Json& value) { return value.is_null() ? "nothing" : value.dump(); };
  Json result = reason(
      part, fmt::format("{} differs: {} is stored, and {} is wanted", name, shown(stored), shown(wanted)));
  result["stored"] = stored;
  result["wanted"] = wanted;
  return result;
}

/// A list of numbers counts as one value.
void add_descriptor_changes(const std::string& path, const Json& stored, const Json& wanted, Json& changes) {
  if (stored == wanted) return;
  if (stored.is_object() && wanted.is_object()) {
    Json both = stored;
    both.update(wanted);
    for (const auto& [key, value] : both.items()) {
      add_descriptor_changes(path.empty() ? key : fmt::format("{}.{}", path, key), stored.value(key, Json()),
                             wanted.value(key, Json()), changes);
    }
  } else if (stored.is_array() && wanted.is_array() && stored.size() == wanted.size() &&
             stored[0].is_object()) {
    for (std::size_t i = 0; i < stored.size(); ++i)
      add_descriptor_changes(fmt::format("{}[{}]", path, i), stored[i], wanted[i], changes);
  } else {
    changes.push_back(changed_part("descriptor", "the descriptor's " + path, stored, wanted));
  }
}

Json key_changes(const cache::PlanEntry& stored, const cache::PlanEntry& wanted) {
  Json changes = Json::array();
  const auto compare = [&](std::string_view part, std::string_view name, const Json& left,
                           const Json& right) {
    if (left != right) changes.push_back(changed_part(part, name, left, right));
  };
  Json old_device = Json::parse(stored.device);
  Json device = Json::parse(wanted.device);
  compare("device", "the device", old_device["name"], device["name"]);
  compare("chip", "the chip", old_device["chip"], device["chip"]);
  compare("address_bits", "the device's word size", old_device["address_bits"], device["address_bits"]);
  compare("process_bits", "the process's word size", old_device["process_bits"], device["process_bits"]);
  compare("platform", "the platform", old_device["platform"], device["platform"]);
  compare("version", "the device's OpenCL version", old_device["version"], device["version"]);
  compare("driver", "the driver", old_device["driver"], device["driver"]);
  compare("kernel_abi", "Kiln's kernel ABI version", stored.abi, wanted.abi);
  compare("schedule", "the schedule", stored.variant, wanted.variant);
  add_descriptor_changes("", Json::parse(stored.descriptor), Json::parse(wanted.descriptor), changes);
  return changes;
}

class Explanation {
 public:
  Explanation(const RuntimeOptions& options, const Descriptor& descriptor, const DeviceInfo& device)
      : layers_(options),
        type_(descriptor.type()),
        wanted_(detail::keyed_entry(descriptor, detail::fingerprint_of(device))) {
    if (const auto found = layers_.find_tuned(wanted_.key); found && !found->second.hints.empty()) {
      std::tie(source, tuned) = *found;
      return;
    }
    for (const std::shared_ptr<cache::Reader>& layer : layers_.all) {
      try {
        look_in(*layer);
      } catch (const cache::CacheError& error) {
        const bool is_entry = error.cause() == cache::CacheError::Cause::bad_entry;
        reasons.push_back(
            reason(is_entry ? "entry" : "file", fmt::format("{}: {}", layer->name(), error.what())));
      }
      if (!source.empty()) return;
    }
    if (!nearest_.empty() && !has_entry_) reasons.insert(reasons.end(), nearest_.begin(), nearest_.end());
    if (layers_.all.empty()) reasons.push_back(reason("file", "there is no cache, as HOME is not set"));
    if (reasons.empty())
      reasons.push_back(
          reason("descriptor",
                 fmt::format("no {} is stored: it has never been compiled, or has been evicted", type_)));
  }

  std::string source;  ///< The layer that hits.
  std::optional<detail::TuningRecord> tuned;
  Json reasons = Json::array();

 private:
  void look_in(cache::Reader& layer) {
    if (layers_.holds(layer, wanted_.key)) {
      source = layer.name();
      tuned = detail::tuning_in(layer.find_plan(wanted_.key).value_or(wanted_).plan);
    } else if (const std::optional<cache::PlanEntry> entry = layer.find_plan(wanted_.key)) {
      has_entry_ = true;
      const char* fault = layers_.has_crashed(entry->blob_key) ? "a process died while loading its binary"
                                                               : "its binary is missing";
      reasons.push_back(reason("entry", fmt::format("{} has the plan, but {}", layer.name(), fault)));
    } else {
      for (const cache::ListedPlan& plan : layer.list()) consider(plan.entry);
    }
  }

  /// The nearest entry is the same op under another key, or else the op of this type that differs least.
  void consider(const cache::PlanEntry& entry) {
    if (Json::parse(entry.descriptor).value("type", "") != type_) return;
    Json changes = key_changes(entry, wanted_);
    const std::pair distance(entry.descriptor != wanted_.descriptor, changes.size());
    if (!nearest_.empty() && distance > nearest_distance_) return;
    nearest_ = std::move(changes);
    nearest_distance_ = distance;
  }

  const detail::CacheLayers layers_;
  const std::string type_;
  const cache::PlanEntry wanted_;
  bool has_entry_ = false;
  Json nearest_;
  std::pair<bool, std::size_t> nearest_distance_;
};

/// Only the driver knows whether it takes a sound binary.
bool driver_takes(RuntimeOptions options, const Descriptor& descriptor) {
  options.may_compile = false;
  options.remote.url = "";
  options.on_warning = [](std::string_view /*message*/) {};
  const Runtime runtime(options);
  try {
    build_into_cache(runtime, descriptor);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

int cache_explain(const CommonArguments& common, const ExplainArguments& arguments) {
  const Descriptor descriptor = read_descriptor_file(arguments.descriptor);
  const RuntimeOptions options = options_for(common, arguments.look_up);
  const DeviceInfo device = device_for(common, arguments.look_up);
  if (device.id == "cpu") refuse("the CPU back end compiles nothing, so it has no cache to explain");
  Explanation found(options, descriptor, device);
  if (!found.source.empty() && arguments.look_up.fingerprint.empty() && !driver_takes(options, descriptor)) {
    found.reasons.push_back(
        reason("entry", found.source + " has the plan, but the driver rejects its binary"));
    found.source.clear();
    found.tuned.reset();
  }
  const bool is_hit = !found.source.empty();
  if (common.json) {
    print_json({{"hit", is_hit},
                {"device", device.name},
                {"source", is_hit ? Json(found.source) : Json()},
                {"tuning", tuning_json(found.tuned)},
                {"reasons", found.reasons}});
    return 0;
  }
  fmt::print("{}: this {} on {}{}\n", is_hit ? "hit" : "miss", descriptor.type(), device.name,
             is_hit ? " is in " + found.source : "");
  if (found.tuned) fmt::print("  {}\n", tuning_text(found.tuned));
  for (const Json& line : found.reasons) fmt::print("  {}\n", line["message"].get<std::string>());
  return 0;
}

}  // namespace kiln::tools
