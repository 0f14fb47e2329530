#pragma once

#include <kiln/runtime.h>
#include <nlohmann/json.hpp>

#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "generator/json/fields.h"

namespace kiln {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceInfo, id, name, kind, vendor, platform, version, driver,
                                   compute_units, memory_bytes, chip, address_bits, process_bits,
                                   has_compiler, unusable)

/// Reads what identifies a device from an item of `kiln devices --json`, or from a fingerprint.
inline DeviceInfo read_saved_device(const Json& item) {
  const Json nothing = Json::object();
  Fields fields(item.is_object() ? item : nothing);
  const auto required = [&](std::string_view key) {
    if (!fields.has(key)) refuse("the device has no \"{}\"; expected an item of `kiln devices --json`", key);
    return fields.text(key).value_or("");
  };
  DeviceInfo device{lower_case(fields.text("id").value_or("opencl")),
                    required("name"),
                    lower_case(fields.text("kind").value_or("")),
                    "",
                    required("platform"),
                    required("version"),
                    required("driver")};
  device.chip = fields.text("chip").value_or("");
  device.address_bits = static_cast<int>(fields.integer("address_bits").value_or(0));
  device.process_bits = static_cast<int>(fields.integer("process_bits").value_or(0));
  device.unusable = fields.text("unusable").value_or("");
  return device;
}

}  // namespace kiln
