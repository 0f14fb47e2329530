#include "runtime/caching/cache_key.h"

#include <nlohmann/json.hpp>

#include "cache/digest.h"
#include "generator/descriptor/state.h"
#include "generator/schedule/launch.h"

namespace kiln::detail {
namespace {

std::string without_parts(const std::string& fingerprint, std::initializer_list<const char*> names) {
  nlohmann::json parts = nlohmann::json::parse(fingerprint, nullptr, false);
  if (!parts.is_object()) return fingerprint;
  for (const char* name : names) parts.erase(name);
  return parts.dump();
}

}  // namespace

std::string fingerprint_of(const DeviceInfo& device) {
  nlohmann::json parts{{"name", device.name},
                       {"platform", device.platform},
                       {"version", device.version},
                       {"driver", device.driver}};
  if (!device.chip.empty()) parts["chip"] = device.chip;
  if (device.address_bits != 0) parts["address_bits"] = device.address_bits;
  if (device.process_bits != 0) parts["process_bits"] = device.process_bits;
  return parts.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string without_word_size(const std::string& fingerprint) {
  return without_parts(fingerprint, {"address_bits", "process_bits"});
}

std::string without_chip(const std::string& fingerprint) {
  return without_parts(without_word_size(fingerprint), {"chip"});
}

bool is_same_hardware(const std::string& stored, const std::string& fingerprint) {
  const auto hardware = [](const std::string& whole) {
    return without_parts(whole, {"platform", "version", "driver"});
  };
  return hardware(stored) == hardware(fingerprint) || hardware(stored) == hardware(without_chip(fingerprint));
}

std::string plan_key(const cache::PlanEntry& entry) {
  return cache::digest({entry.descriptor, entry.device, std::to_string(entry.abi), entry.variant});
}

std::string variant_of(const Tuning& tuning, const std::string& target_name) {
  if (!tuning.target && tuning.hint == Schedule{} && tuning.by_part.empty()) return "";
  std::vector<Schedule> hints = tuning.by_part;
  hints.push_back(tuning.hint);
  return to_string(hints) + " for " + target_name;
}

cache::PlanEntry keyed_entry(const Descriptor& descriptor, const std::string& fingerprint,
                             const std::string& variant) {
  cache::PlanEntry entry{"", anonymous(descriptor).json(), fingerprint, kernel_abi_version, variant};
  entry.key = plan_key(entry);
  return entry;
}

}  // namespace kiln::detail
