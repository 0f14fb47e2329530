#pragma once

#include <cstdint>
#include <string>

#include <kiln/runtime.h>

#include "cache/entry.h"
#include "runtime/core/backend.h"

namespace kiln::detail {

/// What a binary depends on, as a JSON object: the device's name, platform, version and driver.
std::string fingerprint_of(const DeviceInfo& device);

/// Shipped bundles depend on this staying as it is.
std::string plan_key(const cache::PlanEntry& entry);

/// Empty if the tuning overrides nothing.
std::string variant_of(const Tuning& tuning, const std::string& target_name);

/// An entry with its key and the key's parts. `variant` sets apart schedules other than the default ones.
cache::PlanEntry keyed_entry(const Descriptor& descriptor, const std::string& fingerprint,
                             const std::string& variant = "");

}  // namespace kiln::detail
