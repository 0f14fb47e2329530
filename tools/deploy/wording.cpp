#include "tools/deploy/wording.h"

#include <array>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "cache/store.h"

namespace kiln::tools {

std::string device_text(const std::string& fingerprint) {
  const Json parts = Json::parse(fingerprint, nullptr, false);
  if (!parts.is_object()) return fingerprint;
  std::string text = fmt::format("{} ({}, driver {}", parts.value("name", ""), parts.value("platform", ""),
                                 parts.value("driver", ""));
  if (parts.contains("chip")) text += ", " + parts.value("chip", "");
  if (parts.contains("process_bits")) text += fmt::format(", {}-bit", parts["process_bits"].dump());
  return text + ")";
}

Json tuning_json(const std::optional<detail::TuningRecord>& record) {
  if (!record) return {};
  return {{"schedule", to_string(record->hints)},
          {"default_us", record->default_us},
          {"us", record->us},
          {"gain", record->gain()},
          {"dims", record->dims},
          {"finished", record->is_finished}};
}

std::string tuning_text(const std::optional<detail::TuningRecord>& record) {
  if (!record) return "";
  const std::string tuned = record->dims.empty() ? "tuned" : "tuned at " + record->dims;
  if (record->hints.empty()) return tuned + ": nothing beat the default";
  return fmt::format("{}: {:.2f} times as fast as the default, with {}", tuned, record->gain(),
                     to_string(record->hints));
}

std::string size_text(std::uint64_t bytes) {
  if (bytes == cache::StoreOptions{}.max_bytes) return "unlimited";
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
  double size = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < units.size(); ++unit) size /= 1024;
  return fmt::format("{:.1f} {}", size, units[unit]);
}

}  // namespace kiln::tools
