#include "runtime/caching/region_tunings.h"

#include "cache/digest.h"
#include "generator/part_code.h"

namespace kiln::detail {
namespace {

std::vector<std::string> region_keys(const Generated& generated) {
  std::vector<std::string> keys = code_by_part(generated);
  for (std::string& key : keys) key = cache::digest({key});
  return keys;
}

}  // namespace

std::map<std::string, Schedule> hints_by_region(const Generated& by_default, const Generated& tuned,
                                                const std::vector<Schedule>& hints) {
  const std::vector<std::string> keys = region_keys(by_default);
  const std::vector<std::string> tuned_keys = region_keys(tuned);
  std::map<std::string, Schedule> regions;
  for (std::size_t part = 0; part < keys.size(); ++part) {
    // Hints also spell out the parts that the search left as they were.
    const bool has_changed =
        part < std::min(hints.size(), tuned_keys.size()) && tuned_keys[part] != keys[part];
    regions.emplace(keys[part], has_changed ? hints[part] : Schedule{});
  }
  return regions;
}

RegionTunings::RegionTunings(DiskCache& disk, const std::string& fingerprint) {
  disk.search([&](cache::Reader& layer) {
    for (const cache::PlanEntry& entry :
         layer.find_containing(fingerprint, kernel_abi_version, {.in_plan = "\"regions\""})) {
      const TuningRecord record = tuning_in(entry.plan).value_or(TuningRecord{});
      for (const auto& [key, hint] : record.regions) {
        Region& region = regions_[key];
        if (record.is_finished) region.finished_dims.insert(record.dims);
        if (hint == Schedule{} || record.gain() <= region.gain) continue;
        region.hint = hint;
        region.gain = record.gain();
      }
    }
    return false;
  });
}

std::vector<Schedule> RegionTunings::hints_for(const Generated& by_default) const {
  std::vector<Schedule> hints;
  if (regions_.empty()) return hints;
  const std::vector<std::string> keys = region_keys(by_default);
  for (std::size_t part = 0; part < keys.size(); ++part) {
    const auto found = regions_.find(keys[part]);
    if (found == regions_.end() || found->second.hint == Schedule{}) continue;
    hints.resize(keys.size());
    hints[part] = found->second.hint;
  }
  return hints;
}

std::set<std::size_t> RegionTunings::finished_parts(const Generated& by_default,
                                                    const std::string& dims) const {
  std::set<std::size_t> parts;
  const std::vector<std::string> keys = region_keys(by_default);
  for (std::size_t part = 0; part < keys.size(); ++part) {
    const auto found = regions_.find(keys[part]);
    if (found != regions_.end() && found->second.finished_dims.contains(dims)) parts.insert(part);
  }
  return parts;
}

}  // namespace kiln::detail
