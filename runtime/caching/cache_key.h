#pragma once

#include <cstdint>
#include <string>

#include <kiln/runtime.h>

#include "cache/entry.h"
#include "runtime/core/backend.h"

namespace kiln::detail {

/// What a binary depends on, as a JSON object: the device's name, chip, platform, version and driver, and the
/// word sizes of the device and the process. A chip or a word size that is not known is left out.
std::string fingerprint_of(const DeviceInfo& device);
/// What the 32-bit and the 64-bit processes of a machine have in common.
std::string without_word_size(const std::string& fingerprint);

/// Entries up to this kernel ABI version may be stored under a fingerprint with no chip or word size. They
/// miss, but a rebuild still finds their tunings.
inline constexpr int last_abi_without_chip = 1;
std::string without_chip(const std::string& fingerprint);
/// Whether the two differ at most in their drivers, as far as `stored` tells.
bool is_same_hardware(const std::string& stored, const std::string& fingerprint);

/// A digest of the canonical descriptor, the fingerprint, the kernel ABI version and the variant. Shipped
/// bundles depend on this staying as it is.
std::string plan_key(const cache::PlanEntry& entry);

/// Whether the key's parts still give the key. They can then be believed, even if the rest is damaged.
inline bool has_sound_key(const cache::PlanEntry& entry) {
  return plan_key(entry) == entry.key;
}

/// Empty if the tuning overrides nothing.
std::string variant_of(const Tuning& tuning, const std::string& target_name);

/// An entry with its key and the key's parts. `variant` sets apart schedules other than the default ones.
cache::PlanEntry keyed_entry(const Descriptor& descriptor, const std::string& fingerprint,
                             const std::string& variant = "");

}  // namespace kiln::detail
